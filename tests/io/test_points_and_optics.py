import json

import numpy as np
import pytest

from fmtct.core.errors import InputError
from fmtct.io.points.clicks import read_clicks
from fmtct.io.points.landmarks import read_ct_points, write_markups
from fmtct.io.scan.manifest import ViewEntry
from fmtct.io.tables.optics import read_optics
from fmtct.registration.pose.inputs import Click

POINTS = {"F1": [1.5, -2.0, 3.0], "F2": [4.0, 5.0, -6.25]}
RAS_POINTS = [
    {"label": "F1", "position": [-1500, 2000, 3000]},
    {"label": "F3", "positionStatus": "undefined"},
    {"label": "F2", "position": [-4000, -5000, -6250]},
]
RAS_MARKUP = {"coordinateSystem": "RAS", "coordinateUnits": "um", "controlPoints": RAS_POINTS}
FCSV = (
    "# Markups fiducial file version = 5.6\n# CoordinateSystem = {}\n"
    "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"
    '1,{},3,0,0,0,1,1,1,0,F1,"nose, left",vtkMRMLScalarVolumeNode1\r,2,0\n'
    "2,{},-6.25,0,0,0,1,1,1,0,F2,,\n"
)
POINT_FILES = {
    "ras.mrk.json": json.dumps({"markups": [RAS_MARKUP]}),
    "lps.fcsv": FCSV.format("LPS", "1.5,-2", "4,5"),
    "old.fcsv": FCSV.format("0", "-1.5,2", "-4,-5"),
    "plain.csv": "name,x,y,z\nF1,1.5,-2,3\nF2,4,5,-6.25",
    "excel.csv": "\ufeffMouse 3;;;\r\n\r\nX (mm);Y (mm);Z (mm);Name;\r\n1,5;−2;3; F1 ;\r\n"
    ";;;\r\n4;5;-6,25;F2;\r\n",
    "slicer.tsv": "label\tr\ta\ts\tdefined\nF1\t-1.5\t2\t3\t1\nF3\t0\t0\t0\t0\n"
    "F2\t-4\t-5\t-6.25\t1\n",
    "notes.csv": 'name,x (mm),y,z,note\n,,mm,[mm],\nF1,1.5 mm,-2,３,"two\nlines"\nF2,4,5,-6.25,',
    "aligned.txt": "name\xa0   x    y     z\n  F1  1.5   -2     3\n  F2    4    5 -6.25\n",
}
CLICKS = [Click("F1", 0, 10.5, 20), Click("F2", 0, 30, 40), Click("F2", 2, 50, 60)]
CLICK_FILES = {
    "plain.csv": "name,view,u,v\nF1,0,10.5,20\nf2,0,30,40\nF1,1,7,7\nF2,2.0,50,60\n",
    "counters.csv": " ,Area,X,Y,Slice,Counter,Count\n1,0,10.5,20,1,0,1\n"
    "2,0,30,40,1,1,1\n3,0,50,60,3,1,2\n",
    "labels.txt": " \tLabel\tX\tY\n1\tw0.png\t10.5\t20\n2\tw0.png\t30\t40\n3\tw2.png:F2\t50\t60\n",
}
VIEWS = [
    ViewEntry(angle_deg=0, fluorescence=f"f{view}.tif", white=f"w{view}.png", skip=view == 1)
    for view in range(3)
]
OPTICS = (
    "tissue,mua_excitation,musp_excitation,mua_emission,musp_emission,n\n"
    "muscle,0.02,1.0,0.01,0.8,1.37\n"
)
PER_CM = OPTICS.replace("0.02,1.0,0.01,0.8", "0.2,10,0.1,8")
OPTICS_FILES = {
    "plain.csv": OPTICS,
    "g.csv": "tissue,mua_excitation,mus_excitation,mua_emission,mus_emission,g,n\n"
    "muscle,0.02,10,0.01,8,0.9,1.37",
    "cm.csv": PER_CM.replace("_excitation", "_excitation (1/cm)"),
    "greek.csv": "Tissue;μa excitation (1/mm);μs′ excitation;µa emission [mm⁻¹];μs' emission;n\n"
    "Muscle;0,02;1;0,01;0,8;1,37",
}


def saved(folder, name, text):
    (folder / name).write_bytes(text.encode())
    return folder / name


def clicks_in(path):
    return read_clicks(path, list(POINTS), VIEWS)


@pytest.mark.parametrize("name", POINT_FILES)
def test_points_come_out_in_lps(tmp_path, name):
    np.testing.assert_equal(read_ct_points(saved(tmp_path, name, POINT_FILES[name])), POINTS)


def test_written_markups_are_read_back(tmp_path):
    write_markups(tmp_path / "a.mrk.json", POINTS)
    np.testing.assert_equal(read_ct_points(tmp_path / "a.mrk.json"), POINTS)


@pytest.mark.parametrize("name", CLICK_FILES)
def test_clicks_from_a_table_or_imagej(tmp_path, name):
    assert clicks_in(saved(tmp_path, name, CLICK_FILES[name])) == CLICKS


@pytest.mark.parametrize("name", OPTICS_FILES)
def test_optics_come_out_as_reduced_scattering(tmp_path, name):
    optics = read_optics(saved(tmp_path, name, OPTICS_FILES[name]))
    assert optics.tissues == ("muscle",)
    np.testing.assert_allclose([optics.mua_excitation, optics.mua_emission], [[0.02], [0.01]])
    np.testing.assert_allclose([optics.musp_excitation, optics.musp_emission], [[1], [0.8]])
    assert optics.refractive_index == [1.37]


@pytest.mark.parametrize(
    ("read", "name", "text", "cause"),
    [
        (read_ct_points, "a.csv", "name,x,y,z\nF1,1,5,2,3", "line 2: .*more cells"),
        (read_ct_points, "a.csv", "name;x;y;z\nF1;1,500;2.5;3", "comma"),
        (read_ct_points, "a.csv", "name,x,y,z\nF1,1,nan,3", "not a number"),
        (read_ct_points, "a.csv", "name,x,y,z\nF1,1,2,3\nF1,1,2,4", "two points"),
        (read_ct_points, "a.csv", "name,x (px),y,z\nF1,1,2,3", "in px"),
        (read_ct_points, "a.csv", "name,x,y,z\nF1,1,2,3\nTotal,1,2,3", "summary"),
        (read_ct_points, "a.csv", "x,y,z,name\n1,2,3,F1\n#DIV/0!,2,3,F2", "not a number"),
        (read_ct_points, "a.csv", 'x,y,z,name\n1,2,3,"F1\n4,5,6,F2', "quotation"),
        (read_ct_points, "a.csv", "name,x,y,z\n,cm,cm,cm\nF1,1,2,3", "in cm"),
        (read_ct_points, "a.csv", "F1,1,2,3", "name,x,y,z"),
        (read_ct_points, "a.fcsv", "1,1,2,3,0,0,0,1,1,1,0,F1,,", "LPS or RAS"),
        (read_ct_points, "a.json", "[" * 100_000, "cannot be read as a point list"),
        (clicks_in, "a.csv", "name,view,u,v\nF1,3,1,1", "no view 3"),
        (clicks_in, "a.csv", "name,view,u,v\nF11,0,1,1", "no landmark named F11"),
        (clicks_in, "a.csv", "name,view,u,v\nF1,0,1,1\nF1,0,2,2", "twice"),
        (clicks_in, "a.csv", "name,u,v\nF1,1,1", "which view"),
        (clicks_in, "a.csv", " ,X,Y,Slice\n1,1,1,1", "which landmark"),
        (read_optics, "a.csv", OPTICS.replace("musp_", "mus_"), "and g"),
        (read_optics, "a.csv", OPTICS.replace("mua_emission", "mua_emission (1/m)"), "in 1/m"),
        (read_optics, "a.csv", PER_CM, "seem to be in 1/cm"),
        (read_optics, "a.csv", OPTICS.replace("0.02,1.0,0.01,0.8", ".7,4,.5,3"), "in 1/cm"),
        (read_optics, "a.csv", OPTICS.replace("0.02", "-0.02"), "between 0 and"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, read, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(saved(tmp_path, name, text))


@pytest.mark.parametrize(
    ("read", "files"),
    [(read_ct_points, POINT_FILES), (clicks_in, CLICK_FILES), (read_optics, OPTICS_FILES)],
)
def test_cut_and_corrupt_files_give_a_clear_error_or_a_result(tmp_path, read, files):
    rng = np.random.default_rng(0)
    for name, text in files.items():
        for place in rng.integers(0, len(text), 60):
            changed = text[:place] + rng.choice(list(',;"\n\0 -9e#[')) + text[place + 1 :]
            for damaged in text[:place], changed:
                try:
                    read(saved(tmp_path, name, damaged))
                except InputError as error:
                    assert error.file == tmp_path / name


def test_optics_that_only_a_phantom_can_have(tmp_path):
    swapped = saved(tmp_path, "a.csv", OPTICS.replace("0.02,1.0,0.01,0.8", "0.01,0.8,0.02,1.0"))
    assert read_optics(swapped).musp_emission == [1.0]
    with pytest.raises(InputError, match="Swap"):
        read_optics(swapped, living=True)
    dense = OPTICS.replace("1.0,0.01,0.8", "10,0.01,8").replace("mua_emission", "mua_emission /mm")
    assert read_optics(saved(tmp_path, "a.csv", dense)).musp_emission == [8]
