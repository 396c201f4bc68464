"""Generate a small ModelNet-shaped set: <class>/<split>/<class>_NNNN.off, standing on z.

Like ModelNet's, the meshes are overlapping parts, and some parts are wound inside out.
With --painted they are OBJ files, with named parts, materials and a texture.
With --rooms they are furnished rooms instead: <name>.obj in metres, with a group for each class.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image


def lathe(profile, at=(0, 0, 0), sides=24, stretch=(1, 1, 1), turn=0.0):
    """The closed surface that a profile of (radius, height) sweeps about z."""
    profile = np.array([(0, profile[0][1]), *profile, (0, profile[-1][1])], float)
    angles = turn + np.arange(sides) * 2 * np.pi / sides
    radius, height = profile.T[:, :, None]
    x, y, z = np.broadcast_arrays(radius * np.cos(angles), radius * np.sin(angles), height)
    rings = np.stack([x, y, z], -1)
    grid = np.arange(len(profile) * sides).reshape(-1, sides)
    a, b, c, d = grid[:-1], np.roll(grid, -1, 1)[:-1], np.roll(grid, -1, 1)[1:], grid[1:]
    faces = [np.stack([a, b, c], -1)[1:], np.stack([a, c, d], -1)[:-1]]
    return rings.reshape(-1, 3) * stretch + at, np.concatenate(faces).reshape(-1, 3)


def box(width, depth, height, at):
    """A box whose bottom's centre is `at`."""
    return lathe([(0.5**0.5, 0), (0.5**0.5, 1)], at, 4, (width, depth, height), np.pi / 4)


def legs(width, depth, height, radius, detail):
    profile = [(radius * (0.7 + 0.3 * t), height * t) for t in np.linspace(0, 1, detail)]
    corners = [
        (x * (width / 2 - radius), y * (depth / 2 - radius), 0) for x in (-1, 1) for y in (-1, 1)
    ]
    return [lathe(profile, corner, 4 * detail) for corner in corners]


def chair(vary, detail):
    width, depth, seat, back = vary(45), vary(45), vary(45), vary(45)
    rear, slats = depth / 2 - 2, np.linspace(-1, 1, int(vary(4.5))) * (width / 2 - 2)
    return {
        "leg": legs(width, depth, seat, vary(2.2), detail),
        "seat": [box(width, depth, 4, (0, 0, seat - 1))],
        "back": [
            *(box(4, 3, back, (x, rear, seat)) for x in slats),
            box(width, 4, vary(9), (0, rear, seat + back - 2)),
        ],
    }


def table(vary, detail):
    width, depth, height = vary(140), vary(80), vary(72)
    frame = legs(0.9 * width, 0.85 * depth, height, vary(4), detail)
    return {"leg": frame, "top": [box(width, depth, vary(5), (0, 0, height - 1))]}


def lamp(vary, detail):
    height, shade, sides = vary(45), vary(16), 8 * detail
    top = height + vary(18)
    stand = [(vary(10), 0), (8, 2), (1.2, 4), (1.2, height + 5)]
    inner = [(1, top - 1), (0.5 * shade, top - 1), (shade - 0.5, height)]
    outer = [(shade, height), (0.55 * shade, top)]
    return {"stand": [lathe(stand, sides=sides)], "shade": [lathe(inner + outer, sides=sides)]}


def vase(vary, detail):
    height, belly, neck = vary(40), vary(11), vary(6)
    along = np.linspace(0, 1, 6 * detail)
    outer = [(neck + belly * np.sin(np.pi * t**0.8) ** 2 + 3 * t**8, height * t) for t in along]
    inner = [(radius - 0.8, max(z, 1)) for radius, z in reversed(outer)]
    return {"body": [lathe(outer + inner, sides=8 * detail)]}


def sofa(vary, detail):
    width, depth, arm = vary(190), vary(85), vary(20)
    return {
        "leg": legs(width, depth, 12, 4, detail),
        "seat": [box(width, depth, vary(30), (0, 0, 10))],
        "back": [box(width - 1, 22, vary(72), (0, depth / 2 - 10, 11))],
        "arm": [box(arm, depth - 1, 52, (x * (width - arm + 2) / 2, 0, 11)) for x in (-1, 1)],
    }


def bookshelf(vary, detail):
    width, depth, height = vary(90), vary(30), vary(170)
    levels = np.linspace(3, height - 3, int(vary(5.5)))
    return {
        "back": [box(width, 1, height, (0, depth / 2, 0))],
        "side": [box(2.5, depth, height, (x * width / 2, 0, 0)) for x in (-1, 1)],
        "shelf": [box(width, depth, 2.5, (0, 0, z)) for z in levels],
    }


CLASSES = (bookshelf, chair, lamp, sofa, table, vase)
WOODEN = ("leg", "shelf", "stand", "top")
PAINTS = (
    (0.80, 0.22, 0.20),
    (0.95, 0.72, 0.22),
    (0.18, 0.55, 0.55),
    (0.22, 0.38, 0.68),
    (0.45, 0.62, 0.32),
    (0.92, 0.50, 0.25),
)
# In centimetres. Each piece has the place of its bottom's centre, and its quarter turns about z.
ROOM_SIZE = (440, 380, 220)
FURNISHING = (
    (sofa, (265, 65, 0), 0),
    (bookshelf, (28, 270, 0), 3),
    (lamp, (415, 45, 0), 0),
    (table, (250, 265, 0), 0),
    (chair, (135, 265, 0), 3),
    (chair, (365, 265, 0), 1),
    (vase, (70, 60, 0), 0),
)


def rows(form, table):
    """A line of this form for each row of a table."""
    return f"{form}\n" * len(table) % tuple(table.ravel().tolist())


def write_off(path, vertices, faces):
    path.parent.mkdir(parents=True, exist_ok=True)
    header = f"OFF\n{len(vertices)} {len(faces)} 0\n"
    path.write_text(header + rows("%.6f %.6f %.6f", vertices) + rows("3 %d %d %d", faces))


def write_obj(path, vertices, faces, names, rng):
    """A group for each name of a face: wooden, or else in the shape's one paint."""
    path.parent.mkdir(parents=True, exist_ok=True)
    write_wood(path.with_name("wood.png"))
    x, y, z = vertices.T
    texture_places = np.c_[x + z, y + x / 8] / 60
    text = f"# modelnet-tool axes x,z,y\nmtllib {path.stem}.mtl\n"
    text += rows("v %.6f %.6f %.6f", vertices) + rows("vt %.4f %.4f", texture_places)
    for name in dict.fromkeys(names.tolist()):
        corners = faces[names == name] + 1
        text += f"g {name}\nusemtl {'wood' if name in WOODEN else 'paint'}\n"
        text += rows("f %d/%d %d/%d %d/%d", corners.repeat(2, axis=1))
    path.write_text(text)
    red, green, blue = PAINTS[rng.integers(len(PAINTS))]
    wood = "newmtl wood\nKd 0.6 0.4 0.2\nmap_Kd wood.png\n"
    path.with_suffix(".mtl").write_text(f"{wood}newmtl paint\nKd {red} {green} {blue}\n")


def write_wood(path):
    """A grain that repeats without a seam."""
    if not path.exists():
        down, across = np.mgrid[:64, :64] * 2 * np.pi / 64
        grain = np.sin(4 * down + 1.5 * np.sin(across))[..., None]
        Image.fromarray(([160, 110, 60] + grain * [35, 30, 20]).astype(np.uint8)).save(path)


def joined(groups):
    """Vertices, faces and each face's name, from a list of (vertices, faces) for each name."""
    all_vertices, all_faces, names = [], [], []
    for name, pieces in groups.items():
        for vertices, faces in pieces:
            all_faces.append(faces + sum(map(len, all_vertices)))
            all_vertices.append(vertices)
            names += [name] * len(faces)
    return np.concatenate(all_vertices), np.concatenate(all_faces), np.array(names)


def build(make, rng, detail):
    """Vertices, faces, and the name of each face's part. A third of the pieces are inside out."""
    groups = make(lambda size: size * rng.uniform(0.75, 1.25), detail)
    for pieces in groups.values():
        for index, (vertices, faces) in enumerate(pieces):
            winding = rng.choice([1, 1, -1])
            pieces[index] = vertices * [-1, -1, 1], faces[:, ::winding]
    return joined(groups)


def sheet(corner, one_side, other_side):
    """A rectangle, as vertices and faces."""
    steps = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    return corner + steps @ [one_side, other_side], np.array([(0, 1, 2), (0, 2, 3)])


def room(rng):
    """A floor, two walls and furniture, in metres: vertices, faces, and each face's class."""
    along_x, along_y, upward = np.diag(ROOM_SIZE)
    corner = np.zeros(3)
    groups = {
        "floor": [sheet(corner, along_x, along_y)],
        "wall": [sheet(corner, upward, along_x), sheet(corner, along_y, upward)],
    }
    for make, place, quarter_turns in FURNISHING:
        vertices, faces, _ = build(make, rng, 3)
        if make in (lamp, vase):
            # These stand on the floor here, so they are larger.
            vertices = vertices * (2.4 if make is lamp else 1.6)
        for _ in range(quarter_turns):
            vertices = vertices[:, [1, 0, 2]] * [-1, 1, 1]
        groups.setdefault(make.__name__, []).append((vertices + place, faces))
    vertices, faces, names = joined(groups)
    return vertices / 100, faces, names


def generate_rooms(folder, count, seed=0):
    """So many rooms, in one folder."""
    for number in range(1, count + 1):
        rng = np.random.default_rng([seed, number])
        write_obj(Path(folder, f"room_{number}.obj"), *room(rng), rng)


def generate(folder, each=40, seed=0, most_detail=5, painted=False):
    """`each` shapes of every class, a fifth of them in test."""
    for label, make in enumerate(CLASSES):
        for number in range(1, each + 1):
            rng = np.random.default_rng([seed, label, number])
            split = "test" if number > 0.8 * each else "train"
            path = Path(folder, make.__name__, split, f"{make.__name__}_{number:04d}.off")
            vertices, faces, names = build(make, rng, int(rng.integers(3, most_detail + 1)))
            if painted:
                write_obj(path.with_suffix(".obj"), vertices, faces, names, rng)
            else:
                write_off(path, vertices, faces)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--each", type=int, default=40, help="shapes of each class")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--painted", action="store_true", help="with colours and named parts")
    parser.add_argument("--rooms", type=int, help="write this many rooms instead")
    args = parser.parse_args()
    if args.rooms:
        generate_rooms(args.folder, args.rooms, args.seed)
    else:
        generate(args.folder, args.each, args.seed, painted=args.painted)
