"""The colours and materials of DAE and 3MF files."""

import pickle

import numpy as np
import pytest
from helpers import write
from scenes import SHOWN, TRIANGLE, VERTEX, dae, encoded, model_3mf, package_3mf

from modelnet_tool import read_mesh
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.model.notes import Note
from modelnet_tool.recipe.painting import has_color, point_colors

SQUARE = "0 0 0 1 0 0 1 1 0 0 1 0"
RED, GREEN, BLUE, GREY = [255, 0, 0], [0, 255, 0], [0, 0, 255], [102] * 3
# Red grows to the right, and green downward.
RAMP = encoded(np.stack([*np.meshgrid(range(256), range(256)), np.zeros((256, 256))], axis=2))


def painted(name, content):
    """The x and y of points on a mesh, their colours, and the notes."""
    mesh = pickle.loads(pickle.dumps(read_mesh(write(name, content))))
    surface = Surface(mesh)
    samples = surface.draw(300, 0)
    colors, notes = point_colors(mesh, samples, surface.normals(samples.triangle_ids))
    return *samples.points.T[:2], colors, notes


def source(name, values, params):
    return f"""<source id="{name}"><float_array id="{name}-a">{values}</float_array>
<technique_common><accessor source="#{name}-a" count="{len(values.split()) // len(params)}"
stride="{len(params)}">{"".join(f'<param name="{each}"/>' for each in params)}</accessor>
</technique_common></source>"""


def material(name, diffuse, parameters=""):
    return f"""<library_materials><material id="{name}-id" name="{name}">
<instance_effect url="#{name}-fx"/></material></library_materials>
<library_effects><effect id="{name}-fx"><profile_COMMON>{parameters}<technique><phong>
<diffuse>{diffuse}</diffuse></phong></technique></profile_COMMON></effect></library_effects>"""


def bound(inputs="", **targets):
    links = "".join(
        f'<instance_material symbol="{symbol}" target="#{name}-id">{inputs}</instance_material>'
        for symbol, name in targets.items()
    )
    binding = f"<bind_material><technique_common>{links}</technique_common></bind_material>"
    return f'<instance_geometry url="#g">{binding}</instance_geometry>'


PLAIN = material("red", "<color>1 0 0 1</color>") + material(
    "blue", '<param ref="c"/>', '<newparam sid="c"><float4>0 0 1 1</float4></newparam>'
)


def test_each_instance_binds_its_own_materials_to_each_list_of_faces():
    faces = f"""<triangles material="a">{VERTEX}<p>0 1 2</p></triangles>
<polygons material="b">{VERTEX}<p>0 2 3</p></polygons>"""
    node = f"""{bound(a="red", b="blue")}
<node><translate>2 0 0</translate>{bound(a="blue", b="red")}</node>
<node><translate>4 0 0</translate>{SHOWN}</node>"""
    x, y, colors, notes = painted("m.dae", dae(faces, node, SQUARE, more=PLAIN))
    is_red = (x % 2 > y) == (x < 2)
    assert (colors == np.where(x[:, None] > 4, GREY, np.where(is_red[:, None], RED, BLUE))).all()
    parts = read_mesh("m.dae").details.parts("material")
    assert [parts.names[k] for k in parts.labels] == ["red", "blue", "blue", "red", "a", "b"]
    assert notes == {}


def test_the_only_material_needs_no_symbol_unless_other_faces_have_one():
    assert (painted("m.dae", dae(node=bound(a="red"), more=PLAIN))[2] == RED).all()
    faces = f"""<triangles material="a">{VERTEX}<p>0 1 2</p></triangles>
<triangles>{VERTEX}<p>0 2 3</p></triangles>"""
    x, y, colors, _ = painted("m.dae", dae(faces, bound(a="red"), SQUARE, more=PLAIN))
    assert (colors == np.where((x > y)[:, None], RED, GREY)).all()


SURFACE = """<newparam sid="face"><surface><init_from>i</init_from></surface></newparam>
<newparam sid="t"><sampler2D><source>face</source></sampler2D></newparam>"""
INSTANCE = '<newparam sid="t"><sampler2D><instance_image url="#i"/></sampler2D></newparam>'


@pytest.mark.parametrize(
    ("sampler", "parameters", "image"),
    [
        ("t", SURFACE, "<init_from>file:///C:/maps/t%201.png</init_from>"),
        ("t", INSTANCE, "<init_from><ref>./t 1.png</ref></init_from>"),
        ("i", "", f"<data>{RAMP.hex()}</data>"),
    ],
    ids=["1.4", "1.5", "embedded"],
)
@pytest.mark.parametrize(
    ("tag", "corners"), [("polygons", (0, 1, 2, 3)), ("tristrips", (0, 1, 3, 2))]
)
def test_a_texture_lies_by_its_bound_set_on_a_mirrored_copy_too(
    sampler, parameters, image, tag, corners
):
    write("t 1.png", RAMP)
    faces = source("zero", "0 0", "ST") + source("uv", "0 1 1 1 1 0 0 0", "ST")
    faces += f"""<{tag} material="a">{VERTEX}
<input semantic="TEXCOORD" source="#zero" offset="1" set="0"/>
<input semantic="TEXCOORD" source="#uv" offset="2" set="1"/>
<p>{" ".join(f"{k} 0 {3 - k}" for k in corners)}</p></{tag}>"""
    shown = bound('<bind_vertex_input semantic="UV" input_set="1"/>', a="map")
    library = material("map", f'<texture texture="{sampler}" texcoord="UV"/>', parameters)
    library += f'<library_images><image id="i">{image}</image></library_images>'
    node = f"{shown}<node><scale>-1 1 1</scale>{shown}</node>"
    x, y, colors, notes = painted("m.dae", dae(faces, node, SQUARE, more=library))
    errors = np.abs(colors[:, :2] - (np.c_[np.abs(x), 1 - y] * 256 - 0.5))
    assert np.percentile(errors, 97) < 0.55 and notes == {}


def test_daes_vertex_colours_count_where_no_material_has_a_colour():
    faces = source("c", "0 1 0 1 1 0 0 1 0 0 0 1", "RGBA")
    faces += f"""<triangles material="a">{VERTEX}<input semantic="COLOR" source="#c" offset="1"/>
<p>0 2 1 1 3 0</p></triangles>"""
    x, y, colors, _ = painted("m.dae", dae(faces, SHOWN, SQUARE))
    assert np.abs(colors - 255 * np.c_[x, y, 0 * x]).max() < 0.501
    assert (painted("m.dae", dae(faces, bound(a="blue"), SQUARE, more=PLAIN))[2] == BLUE).all()


@pytest.mark.parametrize(
    "library",
    [
        material("m", "<color>1 0 0</color>").replace("profile_COMMON", "profile_GLSL"),
        material("m", "<color>red</color>"),
        material("m", '<texture texture="gone"/>'),
        "",
    ],
    ids=["program", "word", "no coordinates", "missing"],
)
def test_a_dae_colour_that_cant_be_read_is_called_that(library):
    *_, colors, notes = painted("m.dae", dae(node=bound(a="m"), more=library))
    assert (colors == GREY).all()
    assert Note.UNREADABLE_COLORS in notes and Note.COLORLESS not in notes


GROUPS = """<basematerials id="5"><base name="steel" displaycolor="#0000FF"/>
<base name="rubber" displaycolor="#ff000080"/></basematerials>
<m:colorgroup xmlns:m="urn:m" id="6"><m:color color="#000000"/><m:color color="#FF0000"/>
<m:color color="#00FF00FF"/><m:color color="green"/></m:colorgroup>
<m:texture2dgroup xmlns:m="urn:m" id="7"/>"""


def sail(of_object="", of_triangle="", items='<item objectid="1"/>'):
    objects = TRIANGLE.replace('"sail"', f'"sail" {of_object}')
    objects = objects.replace('v3="2"', f'v3="2" {of_triangle}')
    return package_3mf(model_3mf(GROUPS + objects, items))


@pytest.mark.parametrize(
    ("of_object", "of_triangle", "color", "name"),
    [
        ('pid="5" pindex="1"', "", RED, "rubber"),
        ('pid="5" pindex="1"', 'p1="0"', BLUE, "steel"),
        ('pid="5" pindex="1"', 'pid="6" p1="2"', GREEN, None),
        ('pid="6" pindex="1"', "", RED, None),
    ],
)
def test_a_3mf_triangles_property_overrules_its_objects(of_object, of_triangle, color, name):
    *_, colors, notes = painted("m.3mf", sail(of_object, of_triangle))
    assert (colors == color).all() and notes == {}
    parts = read_mesh("m.3mf").details.parts("material")
    assert parts.names == (name,) if name else parts is None


def test_a_colour_group_blends_over_a_triangle_and_its_mirror_image():
    items = '<item objectid="1"/><item objectid="1" transform="-1 0 0 0 1 0 0 0 1 0 0 0"/>'
    x, y, colors, _ = painted("m.3mf", sail("", 'pid="6" p1="0" p2="1" p3="2"', items))
    assert np.abs(colors - 255 * np.c_[np.abs(x), y / 2, 0 * x]).max() < 0.501


@pytest.mark.parametrize(
    "of_triangle",
    ['pid="7" p1="0"', 'pid="6" p1="3"', 'pid="6" p1="4"', 'pid="x" p1="0"', 'paint_color="8"'],
)
def test_a_3mf_colour_that_cant_be_read_is_called_that(of_triangle):
    *_, colors, notes = painted("m.3mf", sail("", of_triangle))
    assert (colors == GREY).all() and list(notes) == [Note.UNREADABLE_COLORS]
    assert has_color(read_mesh("m.3mf"))


def test_files_with_no_colours_are_colourless():
    assert painted("m.3mf", sail())[3] == painted("m.dae", dae())[3] == {Note.COLORLESS: 1}
