from contextlib import suppress
from dataclasses import replace

import meshio
import numpy as np
import pytest

from fmtct.core.errors import InputError
from fmtct.io.meshes.files import describe_mesh, mesh_in_body, read_mesh
from fmtct.reconstruction.mesh.meshing import mesh_body
from fmtct.reconstruction.mesh.tetrahedra import CORNER_PAIRS, signed_volumes_mm3
from tests.io.damage import bounded_memory, damaged
from tests.io.mesh_files import ball, ball_mesh, comsol_text, write_nirfast

CENTRE_MM = (20, 8, 30)
MESH = ball_mesh(centre_mm=CENTRE_MM)
OBJECT = MESH.nodes_mm, MESH.tetrahedra


def comsol_file(folder, objects=(OBJECT,), **options):
    (folder / "mesh.mphtxt").write_text(comsol_text(objects, **options))
    return folder / "mesh.mphtxt"


def assert_is_the_mesh(read):
    assert np.allclose(read.nodes_mm, MESH.nodes_mm)
    assert np.array_equal(read.tetrahedra, MESH.tetrahedra)


@pytest.mark.parametrize(("version", "first"), [(2, 0), (2, 1), (4, 0)])
def test_comsol(tmp_path, version, first):
    path = comsol_file(tmp_path, version=version, first=first)
    assert_is_the_mesh(read_mesh(path))
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b" \r\n"))
    assert_is_the_mesh(read_mesh(path))


@pytest.mark.parametrize("name", ["mesh.vtu", "mesh.vtk", "mesh.inp", "mesh.mesh", "mesh.node"])
def test_meshio(tmp_path, name):
    meshio.write_points_cells(
        tmp_path / name, MESH.nodes_mm, [("tetra", MESH.tetrahedra.astype(np.int32))]
    )
    assert_is_the_mesh(read_mesh(tmp_path / name))


@pytest.mark.parametrize("suffix", [".node", ".elem"])
def test_nirfast(tmp_path, suffix):
    write_nirfast(tmp_path / "head", MESH, np.zeros((1, 3)), np.zeros((1, 3)), np.ones((1, 1)))
    assert_is_the_mesh(read_mesh(tmp_path / f"head{suffix}"))


def test_a_quadratic_mesh_in_two_objects_becomes_one_linear_body(tmp_path):
    objects = []
    for half in np.array_split(MESH.tetrahedra[:, [1, 0, 2, 3]], 2):  # inside out, too
        middles = MESH.nodes_mm[half[:, CORNER_PAIRS]].mean(axis=2).reshape(-1, 3)
        numbers = len(MESH.nodes_mm) + np.arange(len(middles)).reshape(-1, 6)
        objects.append((np.vstack([MESH.nodes_mm, middles]), np.hstack([half, numbers])))
    path = comsol_file(tmp_path, objects, kind="tet2")
    assert describe_mesh(path)["objects"] == [
        {"nodes": len(points), "tetrahedra": len(cells)} for points, cells in objects
    ]
    mesh = mesh_in_body(path, ball(5, CENTRE_MM), 2)
    assert len(mesh.nodes_mm) == len(MESH.nodes_mm) and len(mesh.surface) == len(MESH.surface)
    volumes_mm3 = signed_volumes_mm3(mesh.nodes_mm, mesh.tetrahedra)
    assert volumes_mm3 == pytest.approx(MESH.element_volumes_mm3)
    assert np.average(mesh.tissue_fractions, 0, volumes_mm3) == pytest.approx([0.5, 0.5], abs=0.01)


@pytest.mark.parametrize(
    ("scale", "shift_mm"),
    [
        (1e-3, 0),
        (0.1, 0),
        (1e3, 0),
        ((-1, -1, 1), 0),
        (1, (1.5, 0, 0)),
        (0.5, np.divide(CENTRE_MM, 2)),
    ],
)
def test_a_mesh_in_another_unit_or_frame_is_refused(tmp_path, scale, shift_mm):
    path = comsol_file(tmp_path, [(MESH.nodes_mm * scale + shift_mm, MESH.tetrahedra)])
    with pytest.raises(InputError, match=r"mesh.mphtxt: the mesh does not fit the CT.*millimetres"):
        mesh_in_body(path, ball(5, CENTRE_MM), 2)


@pytest.mark.parametrize(
    ("objects", "kind", "cause"),
    [
        ([OBJECT, (MESH.nodes_mm + 0.01, MESH.tetrahedra)], "tet", "2 pieces"),
        ([(MESH.nodes_mm, MESH.tetrahedra[:, [0, 1, 2, 2]])], "tet", "no volume"),
        ([(MESH.nodes_mm, MESH.tetrahedra + 1)], "tet", "names a node"),
        ([(MESH.nodes_mm * np.nan, MESH.tetrahedra)], "tet", "point|cannot be read"),
        ([(MESH.nodes_mm, MESH.tetrahedra[:, :3])], "tri", "no tetrahedra"),
        ([(MESH.nodes_mm, np.tile(MESH.tetrahedra, 2))], "hex", "type hex"),
    ],
)
def test_a_mesh_that_cannot_carry_light_is_refused(tmp_path, objects, kind, cause):
    with pytest.raises(InputError, match=cause):
        mesh_in_body(comsol_file(tmp_path, objects, kind=kind), ball(5, CENTRE_MM), 2)


def test_a_cut_end_is_accepted_and_a_hole_is_not(tmp_path):
    body = ball(5, CENTRE_MM)
    half = mesh_body(replace(body, bounds_mm=np.minimum(body.bounds_mm, (99, 99, 30))), 1.5, 2)
    read = mesh_in_body(comsol_file(tmp_path, [(half.nodes_mm, half.tetrahedra)]), body, 2)
    assert len(read.tetrahedra) == len(half.tetrahedra)
    solid = np.linalg.norm(half.nodes_mm[half.tetrahedra].mean(axis=1) - (20, 8, 28), axis=1) > 1.5
    with pytest.raises(InputError, match="inside the body"):
        mesh_in_body(comsol_file(tmp_path, [(half.nodes_mm, half.tetrahedra[solid])]), body, 2)


def test_an_empty_tetgen_file_is_refused(tmp_path):
    (tmp_path / "mesh.node").write_text("1 3 0 0\n0 0 0 0\n")
    (tmp_path / "mesh.ele").write_text("# cut")
    with pytest.raises(InputError, match="no numbers"):
        read_mesh(tmp_path / "mesh.node")


def abaqus_file(folder):
    meshio.write_points_cells(folder / "mesh.inp", MESH.nodes_mm, [("tetra", MESH.tetrahedra)])
    return folder / "mesh.inp"


def test_an_abaqus_file_that_is_cut_short_is_refused(tmp_path):
    path = abaqus_file(tmp_path)
    whole = path.read_text()
    for text in whole[:-2], "".join(whole.splitlines(keepends=True)[: -len(MESH.tetrahedra) // 2]):
        path.write_text(text)
        with pytest.raises(InputError, match="cut short"):
            read_mesh(path)
    path.write_text(whole + "*END")
    assert_is_the_mesh(read_mesh(path))


def test_an_abaqus_file_of_two_parts_is_refused(tmp_path):
    path = abaqus_file(tmp_path)
    path.write_text(2 * path.read_text())
    with pytest.raises(InputError, match="more than one table of nodes"):
        read_mesh(path)


def test_a_nastran_file_is_read_only_if_it_ends(tmp_path):
    path = tmp_path / "mesh.nas"
    grids = "".join(
        f"GRID,{number},,{x},{y},{z}\n" for number, (x, y, z) in enumerate(np.eye(4, 3), 1)
    )
    path.write_text(f"BEGIN BULK\n{grids}CTETRA,1,1,1,2,3,4\nENDDATA\n")
    assert np.array_equal(read_mesh(path).nodes_mm, np.eye(4, 3))
    path.write_text("BEGIN BULK\n")
    with pytest.raises(InputError, match="cut short"):
        read_mesh(path)


@pytest.mark.parametrize("name", ["mesh.vtu", "mesh.msh", "mesh.mphtxt", "mesh.elem", "mesh.docx"])
def test_a_file_that_is_no_mesh_gives_one_message(tmp_path, capsys, name):
    (tmp_path / name).write_text("hello\n")
    with pytest.raises(InputError, match=r"mesh\.\w+: [a-z]"):
        read_mesh(tmp_path / name)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    "count", [f"{len(MESH.nodes_mm)} # points", f"{len(MESH.tetrahedra)} # elements"]
)
def test_a_huge_count_allocates_nothing(tmp_path, count):
    path = comsol_file(tmp_path)
    path.write_text(path.read_text().replace(count, "900000000"))
    with bounded_memory(2e6), pytest.raises(InputError, match=r"9e\+08"):
        read_mesh(path)


@pytest.mark.parametrize("version", [2, 4])
def test_a_damaged_comsol_file_is_refused_or_read_in_full(tmp_path, version):
    path = comsol_file(tmp_path, [OBJECT, OBJECT], version=version)
    content = path.read_bytes()
    for seed in range(150):
        path.write_bytes(damaged(content, seed))
        with suppress(InputError):
            mesh = read_mesh(path)
            assert len(mesh.nodes_mm) == 2 * len(MESH.nodes_mm)
            assert len(mesh.tetrahedra) == 2 * len(MESH.tetrahedra)


@pytest.mark.parametrize(
    ("name", "nodes", "tetrahedra"),
    [
        ("comsol/mesh.mphtxt", 69, 224),
        ("comsol/tetrap2.mphtxt", 63, 24),
        ("comsol/2objectcubes.mphtxt", 2 * 9, 2 * 12),
        ("nirfast-mouse-head/Mouse_head_mesh.node", 5524, 28405),
    ],
)
def test_real_files(reference_data, name, nodes, tetrahedra):
    description = describe_mesh(reference_data / "real" / name)
    assert (description["nodes"], description["tetrahedra"]) == (nodes, tetrahedra)
    if "comsol" in name:  # each object is a unit cube
        volume = read_mesh(reference_data / "real" / name).of_one_tissue().element_volumes_mm3.sum()
        assert volume == pytest.approx(len(description.get("objects", [description])))


def test_an_element_in_two_groups_counts_once(tmp_path):
    twice = np.vstack([MESH.tetrahedra, MESH.tetrahedra[:, [1, 2, 0, 3]]])
    cells = meshio.Mesh(MESH.nodes_mm, [("tetra", twice)])
    cells.cell_data = {f"gmsh:{key}": [np.ones(len(twice))] for key in ("physical", "geometrical")}
    cells.write(tmp_path / "mesh.msh", "gmsh22")
    assert_is_the_mesh(read_mesh(tmp_path / "mesh.msh"))


@pytest.mark.parametrize(("version", "end"), [("4.1", ""), ("4.2", " 0")])
def test_gmsh_4_with_elements_outside_any_group(tmp_path, version, end):
    (tmp_path / "mesh.msh").write_text(
        f"$MeshFormat\n{version} 0 8\n$EndMeshFormat\n$Entities\n0 0 1 1\n"
        f"1 0 0 0 1 1 1 0 0{end}\n1 0 0 0 1 1 1 1 7 1 1{end}\n$EndEntities\n"
        "$Nodes\n1 4 1 4\n3 1 0 4\n1\n2\n3\n4\n1 0 0\n0 1 0\n0 0 1\n0 0 0\n$EndNodes\n"
        "$Elements\n2 2 1 2\n2 1 2 1\n1 1 2 3\n3 1 4 1\n2 1 2 3 4\n$EndElements\n"
    )
    mesh = read_mesh(tmp_path / "mesh.msh")
    assert np.array_equal(mesh.nodes_mm[mesh.tetrahedra], [np.eye(4, 3)])


def test_a_toast_mesh_is_named(tmp_path):
    (tmp_path / "mesh.msh").write_text("MeshData 5.0\n\nNodeList 4 1\n")
    with pytest.raises(InputError, match="Toast"):
        read_mesh(tmp_path / "mesh.msh")
