"""Feed mutated files to the readers and the recipe, with numba's bounds checks on.

python tests/formats/fuzz.py COUNT [SEED] prints how many were read and how many refused.
"""

import copy
import os
import pickle
import random
import sys
import time
import warnings
from collections import defaultdict
from functools import partial

os.environ["NUMBA_BOUNDSCHECK"] = "1"
# The LAZ decoder reports some damage by a panic, which it prints as well.
os.environ["RUST_BACKTRACE"] = "0"

sys.path.append(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))

import numpy as np
import pytest
import scenes
import test_clouds
import test_obj
import test_off
import test_ply
import test_stl
from helpers import lump, off_text, random_cloud, rows_text

from modelnet_tool import DataError, Mesh, sample_mesh
from modelnet_tool.formats.files import parse, serialize
from modelnet_tool.formats.reading import Reading
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.inspection.shape import shape_facts
from modelnet_tool.recipe.painting import point_colors

INSERTS = [
    b" ",
    b"\n",
    b"\r",
    b"#",
    b"-",
    b".",
    b"e",
    b"/",
    b",",
    b";",
    b'"',
    b"\\\n",
    b"\0",
    b"\xff",
]
INSERTS += [
    b"0",
    b"1",
    b"3",
    b"7",
    b"9" * 25,
    b"2147483648",
    b"1e308",
    b"-1e308",
    b"1e-320",
    b"nan",
]
POLYGON = off_text(
    [[x, y, 0] for x in range(3) for y in range(3)], [[0, 6, 7, 4, 5, 2], [0, 3, 4, 1]]
)
SMALL = random_cloud(9).round(3)
SEEDS = {
    ".off": [*test_off.SPELLINGS.values(), *[POLYGON, off_text(*lump(0))] * 5],
    ".obj": [test_obj.L_OBJ, test_obj.FORMS, test_obj.CLOUD, *[test_obj.PAINTED] * 4],
    ".ply": [
        test_ply.ply(elements, encoding, "comment TextureFile a.png\n")
        for elements in (test_ply.RICH, test_ply.STRIPS, test_ply.SCAN, test_ply.MIXED)
        for encoding in test_ply.ENCODINGS
    ],
    ".stl": list(test_stl.SPELLINGS.values()),
    ".txt": [
        "x,y,z,nx,ny,nz\n" + rows_text(SMALL, ","),
        "x;y;z;r;g;b;label\n" + rows_text(abs(SMALL), ";").replace(".", ",").replace("\n", ";1\n"),
        "9\n" + rows_text(SMALL),
    ],
    ".npy": [
        test_clouds.saved(np.save, np.rec.fromarrays(SMALL.T, names="x,y,z,r,g,b")),
        test_clouds.saved(np.save, SMALL),
    ],
    ".npz": [
        test_clouds.saved(np.savez, xyz=SMALL, rgb=abs(SMALL[:, 3:]), seg=np.arange(9)),
        serialize(parse(rows_text(SMALL).encode(), ".txt", "", Reading(None)), ".npz"),
    ],
}


def if_installed(make):
    """Seeds whose format needs a package of the `formats` extra."""
    try:
        return make()
    except pytest.skip.Exception:
        return []


IMAGES = [
    scenes.encoded(np.arange(36).reshape(3, 4, 3), kind)
    for kind in ("PNG", "JPEG", "TGA", "BMP", "GIF", "WEBP")
]
TURNED = {"KHR_texture_transform": {"rotation": 1, "scale": [2, 3], "offset": [0, 1]}}
BINDS, JOINTS = (
    [np.eye(4)] * 2,
    [{"rotation": [0, 1, 0, 0]}, {"matrix": np.eye(4).ravel().tolist()}],
)
SCENES = [scenes.Gltf().texture(each, {"wrapS": 33648}, extensions=TURNED) for each in IMAGES]
SCENES += [
    scenes.Gltf().sparse().morph().instances(SCALE=[[1, 2, 3], [-1, 1, 1]]),
    scenes.Gltf().skin([(0.5, 0.5)] * 4, BINDS, JOINTS),
    *if_installed(lambda: [scenes.Gltf().draco().texture(IMAGES[0]), scenes.Gltf().meshopt()]),
    scenes.Gltf().points(),
]
STEPS = "<rotate>0 0 1 30</rotate><translate>1 2 3</translate>" + scenes.SHOWN
STRIP = f"<tristrips>{scenes.VERTEX}<p>0 1 3 2</p></tristrips>"
MODEL = scenes.model_3mf(items='<item objectid="1" transform="0 1 0 -1 0 0 0 0 1 9 0 5"/>')
SEEDS |= {
    ".glb": [*(each.glb() for each in SCENES), SCENES[0].text()],
    ".dae": [scenes.dae(), scenes.dae(STRIP, STEPS)],
    ".3mf": [scenes.package_3mf(MODEL)],
    ".pcd": if_installed(lambda: [scenes.pcd(e) for e in ("ascii", "binary", "binary_compressed")]),
    ".las": if_installed(
        lambda: [scenes.las(), *(scenes.las(compress=True, **o) for o in ({}, {"form": 7}))]
    ),
}
VALUES = [
    None,
    True,
    "",
    "a",
    [],
    {},
    [0],
    [[0]],
    {"a": 0},
    -1,
    0,
    1,
    2,
    3,
    5,
    6,
    0.5,
    2**31,
    10**30,
]
VALUES += [1e308, float("nan"), float("inf"), 5120, 5123, 5126, "VEC4", "SCALAR", "MAT4"]
COLUMNS = [None] * 6 + [("x", "y", "z", "label"), ("-", "y", "x", "r", "g", "b")]
LABELS_AND_FIELDS = [(None, ())] * 10 + [("alpha", ()), (None, ("alpha",))]
# This allows for compiling.
MOST_SECONDS = 60


def mutate(data, rng):
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(data) + 1)
        end = at + rng.choice([0, 0, 1, 1, 1, 4, 20, len(data)])
        new = rng.choice(
            [b"", rng.choice(INSERTS), b"%d" % rng.randrange(9), rng.randbytes(1), data[at:end] * 2]
        )
        if rng.random() < 0.3:
            # Binary data lives through a change only if nothing moves.
            end = at + len(new)
        data = data[:at] + new + data[end:]
    return data


def places_in(value):
    """Each list or dict in a JSON value, with each of its keys."""
    if isinstance(value, list | dict):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places_in(value[key])


def mutated_file(suffix, rng):
    """Changed bytes seldom get past JSON's syntax or a zip's checksums, so go inside those too."""
    if suffix == ".glb" and rng.random() < 0.7:
        gltf = copy.deepcopy(rng.choice(SCENES))
        for _ in range(rng.choice([1, 1, 2, 3])):
            holder, key = rng.choice([*places_in(gltf.json)])
            holder[key] = copy.deepcopy(rng.choice(VALUES))
            if rng.random() < 0.2:
                del holder[key]
        return gltf.glb()
    if suffix == ".glb" and rng.random() < 0.6:
        gltf = copy.copy(rng.choice(SCENES))
        gltf.data = mutate(gltf.data, rng).ljust(len(gltf.data))
        return gltf.glb()
    if suffix == ".3mf" and rng.random() < 0.6:
        return scenes.package_3mf(mutate(MODEL.encode(), rng))
    text = rng.choice(SEEDS[suffix])
    return mutate(text.encode() if isinstance(text, str) else text, rng)


def check_painting(mesh, rng):
    samples = Surface(mesh).draw(20, 0)
    normals = np.float32([[rng.uniform(-1, 1) for _ in "xyz"]] * 20)
    assert point_colors(mesh, samples, normals)[0].shape == (20, 3)
    shape_facts(mesh, None)


def check_details(mesh):
    """What is promised of colours and parts, since kernels index with them unchecked."""
    details, count = pickle.loads(pickle.dumps(mesh.details)), len(mesh.triangles)
    if paint := details.paint():
        for own, width in ((paint.colors, 3), (paint.uvs, 2)):
            if own:
                assert own.corners.shape == (count, 3) and own.corners.dtype == np.int32
                assert own.corners.min() >= -1 and own.corners.max() < len(own.values)
                assert own.values.shape[1] == width
        if (ids := paint.material_ids) is not None:
            assert ids.shape == (count,) and -1 <= ids.min() <= ids.max() < len(paint.materials)
    for kind in ("group", "material", "label", *details.field_names()):
        if parts := details.parts(kind):
            assert parts.labels.shape == (len(mesh.vertices) if parts.on_vertices else count,)
            assert not parts.names or set(parts.labels) == set(range(len(parts.names)))


def main(count, seed=0):
    warnings.simplefilter("error", RuntimeWarning)
    rng = random.Random(seed)
    read = 0
    for _ in range(count):
        suffix = rng.choice(
            [*filter(SEEDS.get, SEEDS), ".off", ".obj", ".ply", ".ply", ".glb", ".glb", ".glb"]
        )
        data = mutated_file(suffix, rng)
        library = mutate(test_obj.MTL.encode(), rng)
        open_library = defaultdict(partial(bytes, library)).__getitem__
        reading = Reading(open_library, rng.choice(COLUMNS), *rng.choice(LABELS_AND_FIELDS))
        started = time.process_time()
        try:
            shape = parse(data, suffix, "", reading)
            if isinstance(shape, Mesh):
                check_details(shape)
                check_painting(shape, rng)
                shape = sample_mesh(
                    shape, rng.randrange(1, 40), surface=rng.choice(["all", "visible"])
                )
            serialize(shape, rng.choice([".txt", ".ply", ".npy"]))
            read += 1
        except DataError:
            pass
        except BaseException:
            print(suffix, data, library, reading[1:], file=sys.stderr)
            raise
        assert time.process_time() - started < MOST_SECONDS, data
    print(read, count - read)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
