"""`fmtct init`, on folders as different labs name them."""

import numpy as np
import pytest
import tifffile
import yaml
from typer.testing import CliRunner

from fmtct.core.errors import InputError
from fmtct.io.scan.folder import load_scan
from fmtct.pipeline.cli.main import app
from fmtct.pipeline.intake.answers import Answers
from fmtct.pipeline.intake.check import check_scan
from fmtct.pipeline.intake.draft import draft_scan
from fmtct.pipeline.intake.names import read_names
from tests.io import writers

STAGE = [(0, 12), (90, -3), (180, 7.5), (270, -3)]
SCANNER = {"pixel_mm": 0.2, "laser_azimuth_deg": 180}
BANDS = {"excitation_nm": 680, "emission_nm": 715}
EXPOSURES = {"exposure_s": 2, "excitation_exposure_s": 0.5}
RADIUS = np.hypot(*np.ogrid[-24:24, -24:24])


def frame(channel, seed=0):
    """A spot with an EM register's noise, the same without, or a lit disc."""
    rng, spot = np.random.default_rng(seed), np.exp(-((RADIUS / 7) ** 2))
    light = {
        "fluorescence": 50 * rng.poisson(60 * spot),
        "excitation": rng.poisson(9000 * spot),
        "white": rng.poisson(3000 * (RADIUS < 18)),
        "dark": 0 * spot,
    }[channel]
    return (light + rng.normal(500, 3, spot.shape)).astype(np.uint16)


def save(folder, **patterns):
    """Each channel's pattern may use the view's number n, its angle a and its lift z."""
    folder.mkdir(parents=True, exist_ok=True)
    writers.dicom_series(folder / "DICOM")
    for channel, pattern in patterns.items():
        for n, (a, z) in enumerate(STAGE):
            name = pattern(n) if callable(pattern) else pattern.format(n=n, a=a, z=z)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(folder / name, frame(channel, n))
    return folder


def drafted(folder, like=None, **given):
    assert draft_scan(folder, Answers(given), like).questions == []
    return load_scan(folder)


def assert_paired(scan, stage=STAGE, channels=("fluorescence", "excitation", "white")):
    assert [(view.angle_deg, view.lift_mm) for view in scan.views] == stage
    for n, view in enumerate(scan.views):
        for channel in channels:
            entry = getattr(view, channel)
            page = tifffile.imread(entry.file, key=(entry.frame or [0])[0])
            np.testing.assert_array_equal(page, frame(channel, n))


def fmtct(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


@pytest.mark.parametrize(
    ("names", "facts"),
    [
        (
            ["M3_ex680_em715_020deg_z-3_500ms"],
            {"laser_nm": 680, "filter_nm": 715, "angle_deg": 20, "lift_mm": -3, "exposure_s": 0.5},
        ),
        (
            ["a020zm3p5_2p6s_g100", "a040z12_2s_g1"],
            {"angle_deg": 20, "lift_mm": -3.5, "exposure_s": 2.6, "em_gain": 100},
        ),
        (["angle-020_z-3", "angle-040_z--8"], {"angle_deg": 20, "lift_mm": 3}),
        (["angle-20_z-3", "angle20_z8"], {"angle_deg": -20, "lift_mm": -3}),
        (["M3-20deg-12mm", "M3-40deg--3mm"], {"angle_deg": 20, "lift_mm": 12}),
        (
            ["Fluo 20,5° -3 mm 2,5 s", "Fluo 40° 2 mm 2 s"],
            {"angle_deg": 20.5, "lift_mm": -3, "exposure_s": 2.5},
        ),
        (
            ["24h/A1_G12_rot090_pt03", "24h/A1_G12_rot090_pt04"],
            {"point": 3, "angle_deg": 90, "lift_mm": None, "em_gain": None},
        ),
        (["a01_h2", "a02_h1"], {"angle_deg": None, "angle_index": 1, "lift_index": 2}),
        (["14h32m05s_20deg", "14h35m10s_40deg"], {"lift_mm": None, "exposure_s": None}),
        (["m3-height-9", "m3-height-4"], {"lift_mm": 9}),
        (["Winkel90_y-3mm", "Winkel0_y2mm", "Winkel180_y2mm"], {"angle_deg": 90, "lift_mm": -3}),
        (["fl_060", "fl_000", "fl_120"], {"angle_deg": 60}),
        (["img_002", "img_001", "img_003"], {"angle_deg": None}),
        (
            ["Ex-745nm_Em-800bp20_EMGain300"],
            {"laser_nm": 745, "filter_nm": 800, "bandwidth_nm": 20, "em_gain": 300},
        ),
    ],
)
def test_what_the_first_of_some_names_says(names, facts):
    found = read_names(names)[0].facts
    assert {key: found.get(key) for key in facts} == facts


@pytest.mark.parametrize(
    ("patterns", "given"),
    [
        (
            {
                "fluorescence": "M3_ex680_em715_v{n}_{a:03}deg_z{z}_2s.tif",
                "excitation": "M3_ex680_em680_v{n}_{a:03}deg_z{z}_500ms.tif",
                "white": "M3_white_v{n}.tif",
            },
            {},
        ),
        (
            {
                "fluorescence": "715nm/rot{a}_h{z}mm_2000ms.tif",
                "excitation": "680nm/rot{a}_h{z}mm_500ms.tif",
                "white": "Brightfield/rot{a}_h{z}mm.tif",
            },
            {},
        ),
        (
            {
                "fluorescence": "{a}deg/z{z}/Fluorescence.tif",
                "excitation": "{a}deg/z{z}/Fluorescence_Trans.tif",
                "white": "{a}deg/z{z}/Fluorescence_Photo.tif",
            },
            BANDS | EXPOSURES,
        ),
        (
            {"fluorescence": "m_{n}_c2.tif", "excitation": "m_{n}_c3.tif", "white": "m_{n}_c1.tif"},
            BANDS | EXPOSURES | {"angle_step_deg": 90, "lifts_mm": [12, -3, 7.5, -3]},
        ),
        (
            {
                "white": lambda n: f"img{3 * n + 1}.tif",
                "excitation": lambda n: f"img{3 * n + 2}.tif",
                "fluorescence": lambda n: f"img{3 * n + 3}.tif",
            },
            BANDS | EXPOSURES | {"angle_step_deg": 90, "lifts_mm": [12, -3, 7.5, -3]},
        ),
    ],
)
def test_a_lab_s_names_give_the_whole_manifest(tmp_path, patterns, given):
    scan = drafted(save(tmp_path / "m3", **patterns), **SCANNER, **given)
    assert_paired(scan)
    view = scan.views[1]
    assert (view.laser.wavelength_nm, view.fluorescence.wavelength_nm) == (680, 715)
    assert (view.fluorescence.exposure_s, view.excitation.exposure_s) == (2, 0.5)
    assert check_scan(tmp_path / "m3").problems == []
    assert_paired(drafted(save(tmp_path / "m4", **patterns), like=tmp_path / "m3"))


def test_a_logbook_gives_what_names_do_not(tmp_path):
    save(tmp_path, fluorescence="b{n}.tif", excitation="a{n}.tif")
    rows = [f"{a};{z * 1000:g};2000;{100 * n + 100}" for n, (a, z) in enumerate(STAGE)]
    heading = "Angle (°);Height [µm];Fluo exposure (ms);Excitation exposure (ms)"
    (tmp_path / "log.csv").write_text("\n".join([heading, *rows]), "utf-8")
    scan = drafted(tmp_path, **SCANNER, **BANDS)
    assert_paired(scan, channels=["fluorescence", "excitation"])
    assert [view.excitation.exposure_s for view in scan.views] == [0.1, 0.2, 0.3, 0.4]

    (tmp_path / "scan.yaml").unlink()
    rows = [
        f"D:\\m3\\{letter}{n}.tif,{a},{z},{nm},3"
        for letter, nm in (("a", 680), ("b", 715))
        for n, (a, z) in enumerate(STAGE)
    ]
    (tmp_path / "log.csv").write_text("\n".join(["file,angle,z,filter_nm,exposure_s", *rows]))
    assert_paired(drafted(tmp_path), channels=["fluorescence", "excitation"])


@pytest.mark.parametrize("exposure", ["2,000", "2.000"])
def test_a_logged_exposure_that_may_count_thousands_is_refused(tmp_path, exposure):
    save(tmp_path, fluorescence="b{n}.tif")
    (tmp_path / "log.csv").write_text(f"file;angle;exposure (ms)\nb0.tif;0;{exposure}")
    with pytest.raises(InputError, match=r"log\.csv: line 2.*thousands"):
        draft_scan(tmp_path)


def test_a_stack_s_captions_and_headers_count_as_names(tmp_path):
    channels = {"Cy5.5 em715": "fluorescence", "Laser ex680": "excitation", "BF": "white"}
    pages = [(n, label) for n in range(4) for label in channels]
    tags = [
        {"Channel": label, "PositionName": "{}deg_z{}".format(*STAGE[n]), "Exposure-ms": 40}
        for n, label in pages
    ]
    counts = [frame(channels[label], n) for n, label in pages]
    writers.tagged_tiff(save(tmp_path) / "m3_MMStack.ome.tif", counts, tags)
    assert_paired(drafted(tmp_path, **SCANNER))


def test_a_series_is_of_views_unless_its_name_has_an_angle(tmp_path):
    stack = np.array([frame("fluorescence", n) for n in range(5)])
    for name, frames in (
        ("fluo.tif", [[n] for n in range(5)]),
        ("fluo_0deg.tif", [list(range(5))]),
    ):
        writers.tiff(save(tmp_path / name[:5]) / name, stack)
        views = draft_scan(tmp_path / name[:5]).views
        assert [list(view.images["fluorescence"].indices) for view in views] == frames


def test_a_lost_frame_shifts_nothing(tmp_path):
    save(tmp_path, fluorescence="fluo_{n}.tif", excitation="exc_{n}.tif")
    (tmp_path / "fluo_1.tif").unlink()
    (tmp_path / "exc_2.tif").unlink()
    views = draft_scan(tmp_path, Answers({"angle_step_deg": 90})).views
    assert [(view.angle_deg, [i.file.stem for i in view.images.values()]) for view in views] == [
        (0, ["fluo_0", "exc_0"]),
        (180, ["fluo_2"]),
        (270, ["fluo_3", "exc_3"]),
    ]


def test_a_second_turn_is_at_another_height(tmp_path):
    save(tmp_path, fluorescence="fluo_{n}.tif")
    views = draft_scan(tmp_path, Answers({"angle_step_deg": 180, "lifts_mm": [0, 5]})).views
    stage = [(view.angle_deg % 360, view.lift_mm) for view in views]
    assert stage == [(0, 0), (180, 0), (0, 5), (180, 5)]


def test_a_raster_shares_its_white_frame(tmp_path):
    save(tmp_path, fluorescence="fl_src{n}.tif", excitation="ex_src{n}.tif", white="white.tif")
    scan = drafted(tmp_path, **SCANNER, **BANDS, **EXPOSURES)
    assert_paired(scan, [(0, 0)] * 4, ["fluorescence", "excitation"])
    assert scan.views[0].white.file.name == "white.tif"


def test_each_dark_goes_to_its_own_gain(tmp_path):
    save(tmp_path, fluorescence="fl_{a}deg_gain100.tif", excitation="ex_{a}deg_gain1.tif")
    for name in ("dark_gain1.tif", "bg_gain100.tif"):
        tifffile.imwrite(tmp_path / name, frame("dark"))
    tifffile.imwrite(tmp_path / "background_gain100.tif", frame("fluorescence"))
    view = drafted(tmp_path, **SCANNER, **BANDS, **EXPOSURES).views[0]
    assert (view.fluorescence.dark.stem, view.excitation.dark.stem) == ("bg_gain100", "dark_gain1")


@pytest.mark.parametrize(
    ("names", "option", "answer", "chosen"),
    [
        (["a_{a}deg.tif", "b_{a}deg.tif"], "--fluorescence", "b_*", "b_0deg"),
        (
            ["em715_ex680_{a}deg.tif", "em760_ex680_{a}deg.tif"],
            "--emission-nm",
            "760",
            "em760_ex680_0deg",
        ),
    ],
)
def test_a_choice_that_nothing_settles_is_asked(tmp_path, names, option, answer, chosen):
    for name in names:
        for angle, _ in STAGE:
            tifffile.imwrite(tmp_path / name.format(a=angle), frame("excitation"))
    with pytest.raises(InputError, match=option):
        draft_scan(tmp_path)
    replies = iter([answer])
    views = draft_scan(tmp_path, Answers(ask=lambda question: next(replies, ""))).views
    assert views[0].images["fluorescence"].file.stem == chosen


def test_open_questions_are_marked_and_options_settle_them(tmp_path):
    save(tmp_path, fluorescence="em715_{a}deg_2s.tif", excitation="ex680_{a}deg_1s.tif")
    output = fmtct("init", tmp_path)
    assert "ex680_90deg_1s.tif, 1 s" in output and output.count("TODO: ") == 2
    assert [p.cause.endswith("still TODO") for p in check_scan(tmp_path).problems] == [True] * 2
    assert "fmtct run" in fmtct("init", tmp_path, "--pixel-mm", 0.2, "--laser-azimuth-deg", 180)
    assert check_scan(tmp_path).problems == []


def test_an_empty_option_is_not_given_and_a_bad_number_is_named(tmp_path):
    save(tmp_path, fluorescence="fl_{n}.tif")
    for option, value in ("--lifts-mm", "0;5"), ("--angle-step-deg", "nan"):
        with pytest.raises(InputError, match=f"{option} cannot be '{value}'"):
            fmtct("init", tmp_path, option, value)
    assert "fl_3.tif" in fmtct("init", tmp_path, "--white", "")


def test_a_name_that_looks_like_a_number_stays_a_name(tmp_path):
    folder = save(tmp_path / "2E5", fluorescence="fl_{a}deg.tif", excitation="ex_{a}deg.tif")
    assert drafted(folder, **SCANNER, **BANDS, **EXPOSURES).subject.id == "2E5"


def test_a_table_that_cannot_be_read_is_not_passed_over_in_silence(tmp_path):
    save(tmp_path, fluorescence="fl_{a}deg.tif")
    (tmp_path / "optics.csv").write_text("tissue,µa excitation,n\nmuscle,0.02,1.4", "cp1252")
    assert "Not placed: optics.csv." in draft_scan(tmp_path).notes


def test_no_file_of_the_user_s_is_replaced(tmp_path):
    draft_scan(save(tmp_path, fluorescence="fl_{a}deg.tif", excitation="ex_{a}deg.tif"))
    manifest, scanner = tmp_path / "scan.yaml", tmp_path / "scanner.yaml"
    manifest.write_text(manifest.read_text().replace("TODO", "715", 1))
    with pytest.raises(InputError, match="already there"):
        draft_scan(tmp_path)
    manifest.unlink()
    scanner.write_text("camera: {pixel_mm: 0.3}\nlaser: {azimuth_deg: 90, wavelength_nm: 680}")
    with pytest.raises(InputError, match=r"lacks pixel_mm: 0\.2"):
        draft_scan(tmp_path, Answers({"pixel_mm": 0.2}))
    assert draft_scan(tmp_path).written == [manifest]


def test_a_whole_study_is_drafted_like_its_first_scan(tmp_path):
    patterns = {"fluorescence": "fl_{a}deg_z{z}.tif", "excitation": "ex_{a}deg_z{z}.tif"}
    folders = [save(tmp_path / name, **patterns) for name in ("day1/m1", "day1/m2", "day2/m1")]
    first = drafted(folders[0], **SCANNER, **BANDS, **EXPOSURES, clockwise=True, transmission=0.5)
    assert "fmtct batch" in fmtct("init", tmp_path, "--like", folders[0])
    for scan in map(load_scan, folders):
        assert_paired(scan, [(-a, z) for a, z in STAGE], ["fluorescence", "excitation"])
        assert scan.manifest.scanner.resolve() == first.manifest.scanner
        assert scan.views[0].fluorescence.transmission == 0.5


def test_a_transmission_does_not_carry_over_to_another_filter(tmp_path):
    for nm in (715, 760):
        save(tmp_path / str(nm), fluorescence=f"em{nm}_{{a}}deg.tif", excitation="ex680_{a}deg.tif")
    drafted(tmp_path / "715", **SCANNER, **EXPOSURES, transmission=0.5)
    channel = drafted(tmp_path / "760", like=tmp_path / "715").manifest.channels.fluorescence
    assert channel.given() == {"wavelength_nm": 760, "exposure_s": 2}


def test_the_other_files_are_known_by_their_content(tmp_path):
    (tmp_path / "day 1: #2").mkdir()
    writers.sif(tmp_path / "day 1: #2/Fluo_ex680.sif", writers.COUNTS[:1])
    writers.skyscan(tmp_path / "m1_Rec")
    writers.itk(tmp_path / "seg.nii")
    (tmp_path / "names.txt").write_text('1 9 0 0 1 1 1 "muscle"\n2 0 9 0 1 1 1 "bone"')
    (tmp_path / "points.csv").write_text("name,x,y,z\nF1,0,0,0")
    (tmp_path / "Results.csv").write_text(" ,X,Y,Slice\n1,3,4,1")
    draft_scan(tmp_path)
    draft = yaml.safe_load((tmp_path / "scan.yaml").read_text())
    tissues = {1: "muscle", 2: "bone"}
    assert draft["ct"] == {"volume": "m1_Rec", "labels": "seg.nii", "tissues": tissues}
    assert draft["landmarks"] == {"ct": "points.csv", "frames": "Results.csv"}
    assert draft["views"][0]["laser"] == {"spot_mm": "TODO"}


@pytest.mark.parametrize(
    ("write", "ct"),
    [
        (lambda folder: writers.itk(folder / "a.mhd"), {"volume": "a.mhd"}),
        (
            lambda folder: tifffile.imwrite(
                folder / "m1.tif",
                np.ones((9, 48, 48), "u2"),
                imagej=True,
                resolution=(5, 5),
                metadata={"spacing": 0.2, "unit": "mm"},
            ),
            {"volume": "m1.tif"},
        ),
        (lambda folder: writers.itk(folder / "a.hdr"), {"volume": "a.hdr"}),
        (
            lambda folder: [writers.dicom_slice(folder / f"IM{i}", i) for i in range(5)],
            {"volume": "."},
        ),
        (
            lambda folder: [writers.itk(folder / name) for name in ("a.nii", "b.nii")],
            {"volume": "TODO"},
        ),
        (
            lambda folder: (folder / "a.raw").write_bytes(bytes(8)),
            {"volume": "a.raw"} | dict.fromkeys(["voxel_mm", "shape", "dtype"], "TODO"),
        ),
    ],
)
def test_the_ct_is_found_in_each_form(tmp_path, write, ct):
    write(tmp_path)
    tifffile.imwrite(tmp_path / "mouse.tif", frame("fluorescence"))
    draft_scan(tmp_path)
    assert yaml.safe_load((tmp_path / "scan.yaml").read_text())["ct"] == ct
