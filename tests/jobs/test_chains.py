"""Random chains of commands, layouts and options, checked by the shapes' geometry alone."""

import json
import random
import shutil
from collections import Counter
from pathlib import Path

import h5py
import pytest
from click.testing import CliRunner
from helpers import contents, write
from specks import SPLITS, assert_no_leak, class_of, make_specks, name_of, number_of

import modelnet_tool as mt
from modelnet_tool.cli import cli
from modelnet_tool.geometry.scanning import scanner
from modelnet_tool.layouts import table

# Scenes need more than specks. test_scene_jobs.py checks their splits and reruns.
SCENES = ("pointcept", "blocks")
LAYOUTS = {name: info for name, info in table.LAYOUTS.items() if name not in SCENES}
CHAINS_A_LAYOUT = 4
STEPS = 4
TRIES_A_STEP = 12
# Leaks come of copies that are split again, and part layouts need parts.
FAVOURED = ("augment", "val-fraction", "parts")


@pytest.fixture(autouse=True)
def specks_can_be_scanned(monkeypatch):
    monkeypatch.setattr(scanner, "LEAST_POINTS", 1)
    monkeypatch.setattr(scanner, "_RETRIES_FROM_ANYWHERE", 1000)


def attempt(command, source, out, flags):
    """The summary, or None if the command is refused, as many random ones must be."""
    words = [f"--{name}" if value is True else f"--{name}={value}" for name, value in flags.items()]
    arguments = [command, source, out, *words, "--workers=1", "--json"]
    result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    # If the test fails, this shows its chain.
    print(*arguments, result.stdout if result.exit_code else "")
    summary = json.loads(result.stdout)
    for problem in summary.get("problems", []):
        lacks_parts = "no part labels" in problem["message"]
        is_unsuited = lacks_parts or "only meshes can be scanned" in problem["message"]
        assert is_unsuited or problem["path"] in (source, None), "no file of a chain is damaged"
    return None if result.exit_code else summary


def random_flags(rng, command, layout, classes):
    """Some options of the command. `classes` has the class of each shape of its source."""
    choices = {"axes": ["x,z,-y", "x,y,z"], "exclude": ["exclude.txt"], "labels": ["labels.csv"]}
    if command != "normalize":
        choices["seed"] = [1, 2]
    if command == "sample":
        choices["parts"] = ["label"]
    if command != "sample":
        choices["center"] = ["centroid", "box", "sphere"]
    if command == "pack":
        choices |= {"test-fraction": [0.3], "val-fraction": [0.2, 0.4], "augment": [1, 2]}
        choices["classes"] = sorted(set(classes.values()))
        if "shard_size" in LAYOUTS[layout].takes:
            choices |= {"shard-size": [3, 5], "no-shuffle": [True]}
    else:
        choices["format"] = ["npz", "npy", "ply", "txt"]
    flags = {}
    for name, values in choices.items():
        if rng.random() < (0.5 if name in FAVOURED else 0.2):
            flags[name] = rng.choice(values)
    if command != "normalize":
        flags["points"] = rng.choice([9, 12])
    if command == "pack":
        flags["layout"] = layout
    if flags.get("layout") == "pcn":
        # A few points drawn by area could miss a speck.
        flags["method"] = "fps"
    if "augment" in flags:
        flags["jitter"] = 0.0005
    return flags


def write_tables(rng, classes):
    """A list that excludes one shape, and a table of new classes. Gives what each says."""
    excluded = rng.choice(sorted(classes))
    write("exclude.txt", name_of(excluded) + "\n")
    new_classes = {number: rng.choice("xy") for number in sorted(classes)}
    rows = [f"{name_of(number)},{name}\n" for number, name in new_classes.items()]
    write("labels.csv", "name,class\n" + "".join(rows))
    return excluded, new_classes


def numbers_on_disk(out):
    """How many rows the files of a folder have of each shape, read without the tool's lists."""
    numbers = Counter()
    for path in Path(out).rglob("*.*"):
        if path.suffix == ".h5":
            with h5py.File(path) as shard:
                numbers.update(map(number_of, shard["data"]))
        elif path.suffix == ".off":
            numbers[number_of(mt.read_mesh(path).vertices)] += 1
        elif path.suffix == ".pcd" and "partial" in path.parts:
            continue
        elif path.suffix == ".npy" or (path.parent != Path(out) and path.suffix != ".json"):
            numbers[number_of(mt.read_cloud(path).points)] += 1
    return numbers


def read_back(out, splits):
    """The split, class and number of each row."""
    meshes = list(Path(out).glob("*/*/*.off"))
    if meshes:
        return [(p.parts[-2], p.parts[-3], number_of(mt.read_mesh(p).vertices)) for p in meshes]
    classes = json.loads(Path(out, "manifest.json").read_text())["classes"]
    rows = []
    for split in splits:
        sets = mt.load_split(out, split)
        for points, label in zip(sets["data"], sets["label"][:, 0], strict=True):
            rows.append((split, classes[label], number_of(points)))
    return rows


def check_rerun(rng, command, source, out, flags, classes):
    """Replace output of other options by that of these, which must give what a fresh run gave."""
    fresh = contents(out)
    shutil.move(out, "fresh")
    other = random_flags(rng, command, rng.choice(list(LAYOUTS)), classes)
    if rng.random() < 0.6:
        # With one option changed, the most can wrongly be reused.
        changed = rng.choice(sorted(other | flags) or ["axes"])
        kept = {name: value for name, value in flags.items() if name != changed}
        other = kept | {name: value for name, value in other.items() if name == changed}
    attempt(command, source, out, other)
    assert attempt(command, source, out, flags | {"overwrite": True})
    assert contents(out) == fresh
    shutil.rmtree("fresh")


def run_step(rng, source, out, layout, classes):
    """Run random commands until one applies. `layout` is None for any command and layout."""
    for _ in range(TRIES_A_STEP):
        command = "pack" if layout else rng.choice(["pack", "pack", "sample", "normalize"])
        flags = random_flags(rng, command, layout or rng.choice(list(LAYOUTS)), classes)
        if summary := attempt(command, source, out, flags):
            return command, flags, summary
        assert not Path(out, "manifest.json").exists()
        shutil.rmtree(out, ignore_errors=True)
    pytest.fail(f"no command could take {source}")


@pytest.mark.parametrize("seed", range(CHAINS_A_LAYOUT))
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_chain_of_commands_keeps_each_shape_in_one_split_and_loses_none(layout, seed):
    rng = random.Random(f"{layout} {seed}")
    test_count = rng.choice([0, 0, 2])
    are_clouds = rng.random() < 0.3 and layout != "pcn"
    source = str(make_specks("source", clouds=are_clouds, test=test_count))
    classes = {number: class_of(number) for number in range(12)}
    held_out = {number: "test" for number in classes if number % 6 >= 6 - test_count}

    for step in range(STEPS):
        out = f"step{step}"
        excluded, new_classes = write_tables(rng, classes)
        # Odd chains begin with the layout, so that each is known to be tried.
        first_layout = layout if step == 0 and seed % 2 else None
        command, flags, summary = run_step(rng, source, out, first_layout, classes)
        check_rerun(rng, command, source, out, flags, classes)

        if "labels" in flags:
            classes = new_classes
        if "exclude" in flags:
            del classes[excluded]
        if "classes" in flags:
            classes = {n: name for n, name in classes.items() if name == flags["classes"]}

        rows = read_back(out, summary["splits"])
        assert Counter(number for _, _, number in rows) == numbers_on_disk(out)
        assert {(number, name) for _, name, number in rows} == set(classes.items())
        by_split = {split: Counter(n for own, _, n in rows if own == split) for split in SPLITS}
        assert_no_leak({split: counts for split, counts in by_split.items() if counts})
        for split, _, number in rows:
            assert split == held_out.get(number, split)
            if split != "train":
                held_out[number] = split
        source = out
