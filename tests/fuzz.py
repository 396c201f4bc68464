"""Feed mutated files to the readers and the recipe, with numba's bounds checks on.

python tests/fuzz.py COUNT [SEED] prints how many were read and how many refused.
"""

import os
import random
import sys

os.environ["NUMBA_BOUNDSCHECK"] = "1"

from helpers import lump, off_text, random_cloud, rows_text
from test_off import SPELLINGS
from test_other_meshes import L_OBJ, L_PLY

from modelnet_tool import DataError, Mesh, sample_mesh
from modelnet_tool.formats.files import parse, serialize
from modelnet_tool.formats.reading import Reading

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
SEEDS = [(".off", text) for text in SPELLINGS.values()]
SEEDS += [(".off", POLYGON), (".off", off_text(*lump(0))), (".obj", L_OBJ), (".ply", L_PLY)] * 5
SEEDS += [(".txt", "x,y,z,nx,ny,nz\n" + rows_text(random_cloud(5).round(3), ","))] * 5


def mutate(data, rng):
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(data) + 1)
        end = at + rng.choice([0, 0, 1, 1, 1, 4, 20, len(data)])
        new = rng.choice(
            [b"", rng.choice(INSERTS), b"%d" % rng.randrange(9), rng.randbytes(1), data[at:end] * 2]
        )
        data = data[:at] + new + data[end:]
    return data


def main(count, seed=0):
    rng = random.Random(seed)
    read = 0
    for _ in range(count):
        suffix, text = rng.choice(SEEDS)
        data = mutate(text.encode() if isinstance(text, str) else text, rng)
        try:
            shape = parse(data, suffix, "", Reading(None))
            if isinstance(shape, Mesh):
                shape = sample_mesh(shape, rng.randrange(1, 40))
            serialize(shape, ".txt")
            read += 1
        except DataError:
            pass
        except BaseException:
            print(suffix, data, file=sys.stderr)
            raise
    print(read, count - read)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
