"""Build small glTF, DAE, 3MF, PCD and LAS files."""

import base64
import io
import json
import struct
import zipfile

import numpy as np
import pytest
from PIL import Image

SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], "f4")
HALVES = np.array([0, 1, 2, 0, 2, 3], "u2")
_SCHEMAS = "http://schemas.microsoft.com/3dmanufacturing"
_TYPES = {"i1": 5120, "u1": 5121, "i2": 5122, "u2": 5123, "u4": 5125, "f4": 5126}
_SHAPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}


def encoded(pixels, kind="PNG", **options):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(np.uint8(pixels))
    image.save(stream := io.BytesIO(), kind, **options)
    return stream.getvalue()


class Gltf:
    """Node 0 shows a unit square, whose first texture coordinates are its x and y."""

    def __init__(self):
        self.json, self.data = {"asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}]}, b""
        self.attributes = {"POSITION": self.array(SQUARE), "TEXCOORD_0": self.array(SQUARE[:, :2])}
        self.primitive = {"attributes": self.attributes, "indices": self.array(HALVES)}
        self.node = {"mesh": self.add("meshes", primitives=[self.primitive])}
        self.json["nodes"] = [self.node]

    def add(self, kind, **item):
        self.json.setdefault(kind, []).append(item)
        return len(self.json[kind]) - 1

    def show(self, **node):
        self.json["scenes"][0]["nodes"].append(self.add("nodes", **node))

    def view(self, data, **more):
        start, self.data = len(self.data), self.data + data + bytes(-len(data) % 4)
        return self.add("bufferViews", buffer=0, byteOffset=start, byteLength=len(data), **more)

    def array(self, values, dtype=None, **more):
        values = np.asarray(values, dtype or getattr(values, "dtype", "f4"))
        more.setdefault("bufferView", self.view(values.tobytes()))
        return self.add(
            "accessors",
            componentType=_TYPES[values.dtype.str[1:]],
            count=len(values),
            type=_SHAPES[values[0].size],
            **{key: value for key, value in more.items() if value is not None},
        )

    def texture(self, image, sampler=None, factor=(1, 1, 1, 1), **use):
        source = {"uri": image} if isinstance(image, str) else {"bufferView": self.view(image)}
        texture = {"source": self.add("images", **source)}
        texture |= {"sampler": self.add("samplers", **sampler)} if sampler else {}
        use["index"] = self.add("textures", **texture)
        model = {"baseColorFactor": list(factor), "baseColorTexture": use}
        self.primitive["material"] = self.add("materials", pbrMetallicRoughness=model)
        return self

    def skin(self, weights, binds=None, joints=({}, {})):
        self.attributes["JOINTS_0"] = self.array([[0, 1, 0, 0]] * 4, "u1")
        self.attributes["WEIGHTS_0"] = self.array([[*pair, 0, 0] for pair in weights])
        skin = {"joints": [self.add("nodes", **joint) for joint in joints]}
        if binds is not None:
            skin["inverseBindMatrices"] = self.array([bind.T.ravel() for bind in binds])
        self.node["skin"] = self.add("skins", **skin)
        return self

    def instances(self, **columns):
        attributes = {name: self.array(values) for name, values in columns.items()}
        self.node["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": attributes}}
        return self

    def morph(self):
        """Double the square's size."""
        self.primitive["targets"] = [{"POSITION": self.array(SQUARE)}]
        self.json["meshes"][0]["weights"] = [1]
        return self

    def points(self):
        self.primitive["mode"] = 0
        self.attributes["NORMAL"] = self.attributes["COLOR_0"] = self.array([[0.6, 0.8, 0]] * 4)
        return self

    def sparse(self):
        """Stretch the square to twice its height."""
        changes = {
            "count": 2,
            "indices": {"bufferView": self.view(bytes([2, 3])), "componentType": 5121},
            "values": {"bufferView": self.view((SQUARE[2:] * np.float32([1, 2, 1])).tobytes())},
        }
        self.attributes["POSITION"] = self.array(SQUARE, sparse=changes)
        return self

    def draco(self):
        DracoPy = pytest.importorskip("DracoPy", exc_type=ImportError)

        data = DracoPy.encode(SQUARE, HALVES.reshape(-1, 3), tex_coord=SQUARE[:, :2].astype(float))
        ids = {a["num_components"]: a["unique_id"] for a in DracoPy.decode(data).attributes}
        attributes = {"POSITION": ids[3], "TEXCOORD_0": ids[2]}
        packed = {"bufferView": self.view(data), "attributes": attributes}
        self.primitive["extensions"] = {"KHR_draco_mesh_compression": packed}
        for accessor in self.json["accessors"][:3]:
            del accessor["bufferView"]
        return self

    def meshopt(self):
        meshopt = pytest.importorskip("meshopt", exc_type=ImportError)

        data = meshopt.encode_gltf_buffer(SQUARE, "ATTRIBUTES")
        packed = self.json["bufferViews"][self.view(data)]
        packed = {**packed, "mode": "ATTRIBUTES", "count": 4, "byteStride": 12}
        extensions = {"EXT_meshopt_compression": packed}
        self.json["bufferViews"][0] = {"buffer": 1, "byteLength": 48, "extensions": extensions}
        return self

    def text(self, uri=None):
        uri = uri or "data:application/octet-stream;base64," + base64.b64encode(self.data).decode()
        return json.dumps({"buffers": [{"byteLength": len(self.data), "uri": uri}], **self.json})

    def glb(self):
        text = json.dumps({"buffers": [{"byteLength": len(self.data)}], **self.json}).encode()
        text += b" " * (-len(text) % 4)
        body = struct.pack("<I4s", len(text), b"JSON") + text
        body += struct.pack("<I4s", len(self.data), b"BIN\0") + self.data
        return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body


VERTEX = '<input semantic="VERTEX" source="#v" offset="0"/>'
SHOWN = '<instance_geometry url="#g"/>'
# A hook of area 10, which a fan from its first corner covers as 19.
HOOK = "4 0 0 4 4 0 3 4 0 3 1 0 1 1 0 1 4 0 0 4 0 0 0 0"
HOOK_FACE = f'<polylist count="1">{VERTEX}<vcount>8</vcount><p>0 1 2 3 4 5 6 7</p></polylist>'


def dae(faces=HOOK_FACE, node=SHOWN, points=HOOK, up="Y_UP", more=""):
    return f"""<?xml version="1.0"?>
<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><up_axis>{up}</up_axis></asset>{more}
<library_geometries><geometry id="g"><mesh><source id="p">
<float_array id="a">{points}</float_array><technique_common>
<accessor source="#a" count="{len(points.split()) // 3}" stride="3">
<param name="X"/><param name="Y"/><param name="Z"/></accessor></technique_common></source>
<vertices id="v"><input semantic="POSITION" source="#p"/></vertices>{faces}
</mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="s"><node name="top">{node}</node></visual_scene>
</library_visual_scenes><scene><instance_visual_scene url="#s"/></scene></COLLADA>"""


TRIANGLE = """<object id="1" name="sail"><mesh><vertices><vertex x="0" y="0" z="0"/>
<vertex x="1" y="0" z="0"/><vertex x="0" y="2" z="0"/></vertices>
<triangles><triangle v1="0" v2="1" v3="2"/></triangles></mesh></object>"""


def model_3mf(objects=TRIANGLE, items='<item objectid="1"/>', required=""):
    return f"""<model xmlns="{_SCHEMAS}/core/2015/02" xmlns:p="{_SCHEMAS}/production/2015/06"
xmlns:b="{_SCHEMAS}/beamlattice/2017/02" requiredextensions="{required}">
<resources>{objects}</resources><build>{items}</build></model>"""


def package_3mf(model, metadata=(), **parts):
    link = f'Target="/3D/Main.model" Type="{_SCHEMAS}/2013/01/3dmodel"'
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_rels/.rels", f"<Relationships><Relationship {link}/></Relationships>")
        for name, text in {"main": model, **parts}.items():
            archive.writestr(f"3D/{name}.model", text)
        for name, text in dict(metadata).items():
            archive.writestr(f"Metadata/{name}.config", f"<config>{text}</config>")
    return stream.getvalue()


SCAN = np.random.default_rng(0).integers(1, 999, (20, 3)) / 8
SCAN_COLORS = np.random.default_rng(1).integers(0, 256, (20, 3)).astype(np.uint8)
SCAN_LABELS = np.arange(20) % 3


def pcd(encoding):
    pypcd4 = pytest.importorskip("pypcd4", exc_type=ImportError)
    Encoding, PointCloud = pypcd4.Encoding, pypcd4.PointCloud

    rgb = SCAN_COLORS.astype("u4") @ np.array([1 << 16, 1 << 8, 1], "u4")
    rgb = rgb if encoding == "ascii" else rgb.view("f4")
    cloud = PointCloud.from_points(
        [*SCAN.T, rgb, SCAN_LABELS],
        ("x", "y", "z", "rgb", "label"),
        ("f4", "f4", "f8", rgb.dtype, "u2"),
    )
    cloud.save(stream := io.BytesIO(), Encoding(encoding))
    return stream.getvalue()


def las(compress=False, form=3, color_scale=257):
    laspy = pytest.importorskip("laspy", exc_type=ImportError)

    scan = laspy.create(point_format=form)
    scan.header.scales, scan.header.offsets = [1 / 8] * 3, [500_000, 4_000_000, 0]
    scan.x, scan.y, scan.z = (SCAN + scan.header.offsets).T
    scan.red, scan.green, scan.blue = SCAN_COLORS.T.astype("u2") * color_scale
    scan.classification = SCAN_LABELS
    scan.write(stream := io.BytesIO(), do_compress=compress, laz_backend=laspy.LazBackend.Lazrs)
    return stream.getvalue()
