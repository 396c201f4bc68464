import numpy as np
import pytest
import trimesh
from helpers import area_of, write
from scenes import HOOK, HOOK_FACE, SHOWN, TRIANGLE, VERTEX, dae, model_3mf, package_3mf

from modelnet_tool import DataError, read_mesh
from modelnet_tool.axes import mirrors
from modelnet_tool.formats.meshes.dae.document import numbers
from modelnet_tool.geometry.normalize import turn_axes
from modelnet_tool.model.notes import Note

SQUARE = "0 0 0 1 0 0 1 1 0 0 1 0"
NORMAL = '<input semantic="NORMAL" source="#n" offset="1"/>'


def bounds(mesh):
    return np.round([mesh.vertices.min(0), mesh.vertices.max(0)], 9).tolist()


def facing(mesh):
    return set(trimesh.triangles.normals(mesh.vertices[mesh.triangles])[0][:, 2].tolist())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_concave_polygon_keeps_its_area(encoding):
    assert area_of(read_mesh(write("m.dae", dae().encode(encoding)))) == 10


@pytest.mark.parametrize(
    "faces",
    [
        f"<triangles>{VERTEX}{NORMAL}<p>0 9 1 9 2 9\n0 9 2 9 3 9</p></triangles><triangles/>",
        f"<polygons>{VERTEX}<p>0 1 2</p><p>0 2 3</p></polygons><lines>{VERTEX}<p>0 1</p></lines>",
        f"<tristrips>{VERTEX}<p>0 1 3 2</p></tristrips>",
        f"<trifans>{VERTEX}<p>0 1 2 3</p></trifans>",
    ],
)
def test_every_kind_of_dae_face(faces):
    mesh = read_mesh(write("m.dae", dae(faces, points=SQUARE + " NaN 0 0")))
    assert area_of(mesh) == 1 and facing(mesh) == {1}


def test_an_infinite_number_in_a_dae_is_the_one_that_is_named():
    with pytest.raises(DataError, match="'inf' is not a finite number"):
        numbers("1 2 inf")


def test_dae_transforms_apply_from_the_last_to_the_first():
    steps = "<translate>10 0 0,5</translate><rotate>0 0 2 90</rotate><scale>-1 2 1</scale>"
    matrix = "<matrix>1 0 0 0 0 1 0 0 0 0 1 3 0 0 0 1</matrix>"
    library = f'<library_nodes><node id="g" name="hook">{matrix}{SHOWN}</node></library_nodes>'
    camera = "<node><lookat>0 0 9 0 0 0 0 1 0</lookat></node>"
    text = dae(node=f'{steps}<instance_node url="#g"/>{camera}', more=library)
    mesh = read_mesh(write("m.dae", text))
    assert bounds(mesh) == [[2, -4, 3.5], [10, 0, 3.5]] and facing(mesh) == {1}
    assert mesh.details.parts("group").names == ("hook",)


@pytest.mark.parametrize("up", "XYZ")
def test_a_daes_up_axis_is_turned_to_y(up):
    points = " ".join("9" if axis == up else "1" for axis in "XYZ") + " 0 0 0 1 0 0"
    faces = f"<triangles>{VERTEX}<p>0 1 2</p></triangles>"
    mesh = read_mesh(write("m.dae", dae(faces, points=points, up=f"{up}_UP")))
    assert turn_axes(mesh, mesh.history.axes).vertices[:, 1].max() == 9
    assert not mirrors(mesh.history.axes)


SKIN = '<library_controllers><controller id="c"><skin/></controller></library_controllers>'
TWICE = "".join(
    f'<node id="n{k + 1}">' + 2 * f'<instance_node url="#n{k}"/>' + "</node>" for k in range(1, 40)
)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (dae(f"<polygons>{VERTEX}<ph><p>0 1 6 7</p><h>2 3 4</h></ph></polygons>"), "hole"),
        (dae(node=SHOWN + '<instance_controller url="#c"/>', more=SKIN), "skin"),
        (dae(node=SHOWN + '<instance_geometry url="#gone"/>'), "broken reference"),
        (dae(node=SHOWN + '<instance_node url="b.dae#n"/>'), "another file"),
        (dae(node="<skew>45 0 1 0 1 0 0</skew>" + SHOWN), "skew"),
        (dae(node="<asset><up_axis>Z_UP</up_axis></asset>" + SHOWN), "up_axis"),
        (dae(node='<node id="n"><instance_node url="#n"/></node>'), "contains itself"),
        (dae(node=f'<node id="n1">{SHOWN}</node>{TWICE}'), "once instanced"),
        (dae(HOOK_FACE.replace("6 7", "6 8")), "vertex 8"),
        (dae(HOOK_FACE.replace("6 7", "6")), "counts"),
        (dae(points=HOOK.replace("3 4", "3 -1.#IND")), "finite"),
        (dae()[:-40], "truncated"),
        ("<!DOCTYPE html><html><br></html>", "HTML"),
    ],
    ids=lambda value: value[:20],
)
def test_dae_is_refused_by_name(text, cause):
    with pytest.raises(DataError, match=cause):
        read_mesh(write("m.dae", text))


def test_3mf_places_items_and_components_of_other_parts():
    use = '<component objectid="1" p:path="/3D/other.model" transform="{} 0 0 0 1 0 0 0 1 0 0 0"/>'
    pair = f'<object id="1"><components>{use.format(1)}{use.format(-3)}</components></object>'
    items = '<item objectid="1" transform="0 1 0 -1 0 0 0 0 1 10 0 5"/>'
    data = package_3mf(model_3mf(pair, items, "p"), other=model_3mf())
    mesh = read_mesh(write("m.3mf", data))
    assert bounds(mesh) == [[8, -3, 5], [10, 1, 5]] and area_of(mesh) == 4 and facing(mesh) == {1}
    assert mesh.details.parts("group").names == ("sail",) and mesh.history.axes == "x,z,-y"


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (model_3mf(required="b"), "beamlattice"),
        (model_3mf(TRIANGLE.replace("</mesh>", "<b:beamlattice/></mesh>")), "beam lattice"),
        (model_3mf(items='<item objectid="1"/><item objectid="7"/>'), "object 7"),
        (model_3mf(items='<item objectid="1" p:path="/gone.model"/>'), "gone.model"),
        (model_3mf(items=""), "no faces"),
        (model_3mf(TRIANGLE.replace('v3="2"', 'v3="3"')), "vertex 3"),
        (model_3mf(TRIANGLE.replace('y="2"', 'y="NaN"')), "finite"),
        (model_3mf(TRIANGLE.replace('y="2"', "")), "line 4 .* lacks 'y'"),
    ],
    ids=lambda value: value[:20],
)
def test_3mf_is_refused_by_name(model, cause):
    with pytest.raises(DataError, match=cause):
        read_mesh(write("m.3mf", package_3mf(model)))


def test_a_few_faces_that_are_not_finite_are_left_out():
    quads = f"<polygons>{VERTEX}{'<p>0 1 2 3</p>' * 2000}<p>0 1 2 4</p></polygons>"
    mesh = read_mesh(write("m.dae", dae(quads, points=SQUARE + " NaN 0 0")))
    assert area_of(mesh) == 2000 and list(mesh.notes) == [Note.NOT_FINITE_FACES]
    broken = TRIANGLE.replace('id="1"', 'id="2"').replace('y="2"', 'y="inf"')
    items = '<item objectid="1"/>' * 1000 + '<item objectid="2"/>'
    mesh = read_mesh(write("m.3mf", package_3mf(model_3mf(TRIANGLE + broken, items))))
    assert area_of(mesh) == 1000 and mesh.notes == {Note.NOT_FINITE_FACES: 1}


LARGE = TRIANGLE.replace('id="1"', 'id="2"').replace('y="2"', 'y="20"')
PAIR = """<object id="3"><components><component objectid="1"/><component objectid="2"/>
</components></object>"""


def prusa_project(key, value):
    """An object whose second triangle, of area 10, is a volume with this metadata."""
    objects = TRIANGLE.replace("</vertices>", '<vertex x="0" y="20" z="0"/></vertices>')
    objects = objects.replace("</triangles>", '<triangle v1="0" v2="1" v3="3"/></triangles>')
    config = f"""<object id="1"><volume firstid="0" lastid="0"/><volume firstid="1" lastid="1">
<metadata key="name" value="drill"/><metadata key="{key}" value="{value}"/></volume></object>"""
    return package_3mf(model_3mf(objects), {"Slic3r_PE_model": config})


def bambu_project(subtype):
    """An object whose second component, of area 10, is a part of this kind."""
    config = f"""<object id="3"><part id="1" subtype="normal_part"/>
<part id="2" subtype="{subtype}"><metadata key="name" value="drill"/></part></object>"""
    model = model_3mf(TRIANGLE + LARGE + PAIR, '<item objectid="3"/>')
    return package_3mf(model, {"model_settings": config})


SUPPORTED = TRIANGLE + LARGE.replace('name="sail"', 'type="support"') + PAIR


@pytest.mark.parametrize(
    "data",
    [
        package_3mf(model_3mf(SUPPORTED, '<item objectid="1"/><item objectid="2"/>')),
        package_3mf(model_3mf(SUPPORTED, '<item objectid="3"/>')),
        prusa_project("modifier", "1"),
        prusa_project("volume_type", "ParameterModifier"),
        prusa_project("volume_type", "SupportBlocker"),
        prusa_project("volume_type", "SupportEnforcer"),
        *map(bambu_project, ("modifier_part", "support_blocker", "support_enforcer")),
    ],
    ids=range(9),
)
def test_supports_and_a_slicers_aids_are_left_out_and_counted(data):
    mesh = read_mesh(write("m.3mf", data))
    assert bounds(mesh) == [[0, 0, 0], [1, 2, 0]] and mesh.notes == {Note.PRINTING_AIDS: 1}


def test_a_slicers_printed_volumes_stay():
    for data in (prusa_project("volume_type", "ModelPart"), bambu_project("normal_part")):
        mesh = read_mesh(write("m.3mf", data))
        assert area_of(mesh) == 11 and mesh.notes == {}


def test_a_negative_volume_is_refused_by_name():
    for data in (prusa_project("volume_type", "NegativeVolume"), bambu_project("negative_part")):
        with pytest.raises(DataError, match=r"negative volume .'drill'"):
            read_mesh(write("m.3mf", data))
