"""Split lists, written names, the columns of --labels, and holding out."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from helpers import write
from source_helpers import notes_of, offered, opened, places, refusal, touch

from modelnet_tool import pack
from modelnet_tool.geometry.random import key_of
from modelnet_tool.sources.tables import names
from modelnet_tool.sources.tables.spreadsheet import read_rows

# The model `both` stands under two synsets, as over a thousand of ShapeNet's do.
SHAPENET = {
    ("02691156", "train", "a1"),
    ("02691156", "test", "both"),
    ("03001627", "train", "both"),
    ("03001627", "test", "u-1"),
}
ABSENT = {("02691156", "train", "gone"), ("04379243", "train", "a1"), ("03001627", "train", "")}


@pytest.fixture
def shapenet():
    touch(*(f"{synset}/{name}/models/model_normalized.obj" for synset, _, name in SHAPENET))


def write_lists(folder, shapes):
    for split in ("train", "test"):
        lines = [f"{synset}-{name}.npy\n" for synset, own, name in sorted(shapes) if own == split]
        write(f"{folder}/{split}.txt", "".join(lines))


@pytest.mark.parametrize("folder", ["lists", "set", "set/ShapeNet-55"])
def test_shapenet55s_lists_split_a_part_of_shapenetcore(shapenet, folder):
    write_lists(folder, SHAPENET | ABSENT)
    assert places(labels=folder) == SHAPENET
    notes = notes_of(opened(labels=folder))
    assert "under another class: 1 (02691156/both)" in notes and "with no shape: 3" in notes
    assert "not taken" not in notes


def test_in_the_source_those_lists_make_a_missing_model_a_bad_file(shapenet):
    write_lists("set", SHAPENET | ABSENT)
    missing = [entry.id for entry in opened().entries if entry.size < 0]
    assert missing == ["02691156/gone/models/model_normalized.obj"]
    assert places() == SHAPENET | {("02691156", "train", "gone")}


def test_lists_may_lie_in_each_class_folder():
    for class_name, test in (("a", "1"), ("b", "2")):
        touch(f"{class_name}/1/pointcloud.npz", f"{class_name}/2/pointcloud.npz")
        write(f"set/{class_name}/test.lst", test)
        write(f"set/{class_name}/train.lst", "12".replace(test, ""))
    expected = {("a", "test", "1"), ("a", "train", "2"), ("b", "train", "1"), ("b", "test", "2")}
    assert places() == expected and not opened().not_taken


def test_shapenets_own_table_and_pcns(shapenet):
    rows = [f"{n:06d},{int(c)},{name},{s}\n" for n, (c, s, name) in enumerate(SHAPENET | ABSENT)]
    assert (
        places(labels=write("all.csv", "id,synsetId,modelId,split\n" + "".join(rows))) == SHAPENET
    )
    categories = [
        {"taxonomy_id": "03001627", "taxonomy_name": "chair", "train": ["both"], "val": ["a1"]},
        {"taxonomy_id": "02691156", "taxonomy_name": "airplane", "test": ["both"]},
    ]
    source = opened(labels=write("PCN.json", json.dumps(categories)))
    assert source.classes == ["chair", "airplane"] and source.synset_of("chair") == "03001627"
    assert [(e.id[:8], e.split) for e in source.entries] == [
        ("02691156", "test"),
        ("03001627", "train"),
    ]


def test_one_name_may_stand_under_each_class_that_the_source_has_it_in():
    touch("a/1.off", "b/1.off")
    table = write("t.csv", "name,class,split\n1,a,train\n1,b,test\n")
    assert places(labels=table) == {("a", "train", "1"), ("b", "test", "1")}


def test_a_row_for_an_absent_folder_does_not_label_another_shape():
    touch("a/1.off", "a/2.off", "b/3.off")
    table = write("t.csv", "file,class\n/d/gone/1.off,x\n/d/a/2.off,y\nC:\\d\\b\\3.off,z\n")
    assert places(labels=table) == {("y", "train", "2"), ("z", "train", "3")}


def test_a_path_is_found_without_a_look_at_every_file_of_its_name(monkeypatch):
    ids = [f"{c}/{n}/mesh.obj" for c in range(10) for n in range(10)]
    touch(*ids)
    sizes = []
    narrowed = names._narrowed

    def counting(found, preferred):
        sizes.append(len(found))
        return narrowed(found, preferred)

    monkeypatch.setattr(names, "_narrowed", counting)
    rows = "".join(f"/home/3/data/{path},{path}\n" for path in ids)
    entries = opened(labels=write("t.csv", f"file,own\n{rows}")).entries
    assert [entry.columns["own"] for entry in entries] == ids and max(sizes) == 1


def test_further_columns_are_carried_and_numbers_stay_numbers():
    touch("a/x.off", "b/y.off")
    text = (
        ",name,Mass (g),count,part no,caption\n"
        '0,x,1.5,3,007,"a box,\n\nwith a ""lid"""\n'
        "1,y,2,NaN,12,\n"
    )
    source = opened(labels=write("t.csv", text))
    assert source.classes == ["a", "b"]
    assert "count (numbers, 1 missing), part no (text), caption (text, 1 missing)" in notes_of(
        source
    )
    x, y = (list(entry.columns.values()) for entry in source.entries)
    assert repr(x) == repr([1.5, 3, "007", 'a box,\n\nwith a "lid"'])
    assert repr(y) == repr([2.0, None, "12", None])
    entries = opened(labels=write("t.csv", "name;mass;count\nx;1,5;3\ny;2;1.200\n")).entries
    assert [list(entry.columns.values()) for entry in entries] == [[1.5, "3"], [2.0, "1.200"]]


def test_columns_add_to_those_that_a_pack_carries(source):
    first = write("first.csv", "name,mass\na_0000,1.5\nb_0000,2.5\n")
    pack(source, "set", labels=first, points=8)
    entries = opened(labels=write("t.csv", "name,caption\nb_0000,a box\n")).entries
    assert [entry.columns for entry in entries] == [{"mass": 2.5, "caption": "a box"}]


def test_a_stray_quote_does_not_swallow_the_rows_after_it():
    touch("x.off", "y.off")
    assert refusal(labels=write("t.csv", 'name,size\nx,"12 inch\ny,small\n')).line == 2


def test_whole_numbers_are_ordered_by_value_and_fractions_are_no_classes():
    numbers = [str(number) for number in range(12)]
    touch(*(f"{number}/s{number}.off" for number in numbers))
    assert opened().classes == numbers
    rows = "".join(f"s{number},{11 - int(number)}\n" for number in numbers)
    assert opened(labels=write("t.csv", f"name,label\n{rows}")).classes == numbers
    text = "name,label\ns0,2\ns1,1.943\n"
    error = refusal(labels=write("t.csv", text))
    assert error.line == 3 and "1.943" in str(error) and "such as value" in str(error)
    entries = opened(labels=write("t.csv", text.replace("label", "value"))).entries
    assert [entry.columns["value"] for entry in entries] == [2, 1.943]


@pytest.mark.parametrize(
    "text",
    [
        "x\nname,twin\na/y,a/z\n",
        "name,twin\na/y,a/z\nx\n",
        "x,file\n,name,why\n0,y,z\n",
        "n;file\n1;x.off\n\ufeffname,twin\ny,z\n",
    ],
)
def test_exclude_reads_files_that_were_joined(text):
    touch("a/x.off", "a/y.off", "a/z.off")
    assert places(exclude=write("t.csv", text)) == {("a", "train", "z")}


def test_exclude_drops_all_that_a_name_fits_and_only_those():
    touch("a/train/1.off", "a/test/1.off", "b/train/1.off", "b/train/2.off")
    assert places(exclude=write("t.txt", "1")) == {("b", "train", "2")}
    kept = places(exclude=write("t.txt", "a/test/1.off\nc/train/2.off\n"))
    assert kept == {("a", "train", "1"), ("b", "train", "1"), ("b", "train", "2")}


@pytest.mark.parametrize("folder", ["", "a/"])
@pytest.mark.parametrize("made_with", [None, "labels.csv"])
@pytest.mark.parametrize("used_with", [None, "labels.csv"])
def test_a_reference_is_no_formula_and_holds_with_or_without_labels(folder, made_with, used_with):
    odd = ["=1+1", "+x", "-y", "@z", "'=1+1", "name", "b, c"]
    touch(*(f"{folder}{name}.off" for name in odd))
    with open("labels.csv", "w", newline="") as table:
        rows = [(names.as_cell(name), f"={number}") for number, name in enumerate(odd)]
        csv.writer(table).writerows([("name", "class"), *rows])
    for entry in opened(labels=made_with).entries:
        cell = names.as_cell(names.shape_reference(entry, ambiguous=False))
        assert cell[0] not in "=+-@"
        with open("twins.csv", "w", newline="") as table:
            csv.writer(table).writerows([("name", "twin"), (cell, "other")])
        kept = {name for _, _, name in places(labels=used_with, exclude="twins.csv")}
        assert kept == set(odd) - {entry.name}


def test_held_out_shapes_go_by_a_hash_of_their_names():
    all_names = [f"{number:02d}" for number in range(40)]
    touch(*(f"a/{name}.off" for name in all_names))
    found = places(test_fraction=0.1, val_fraction=0.1)
    test = sorted(name for _, split, name in found if split == "test")
    assert test == sorted(sorted(all_names, key=lambda name: key_of("test", name))[:4])
    # Released packs were split so, and their published results depend on it.
    assert test == ["02", "09", "29", "32"]
    assert sorted(name for _, split, name in found if split == "val") == ["00", "11", "15", "37"]


def test_test_fraction_applies_to_a_source_with_only_train_and_val():
    touch(*(f"a/train/{n}.off" for n in range(4)), *(f"a/val/{n}.off" for n in range(3)))
    assert [split for _, split, _ in places(test_fraction=0.5)].count("test") == 2
    # Only one of the training shapes has a name that val doesn't have already.
    entries = opened(val_fraction=0.5).entries
    assert sorted(entry.name for entry in entries if entry.split == "val") == list("0123")


@pytest.mark.parametrize("option", ["test_fraction", "val_fraction"])
def test_an_empty_split_is_refused_with_a_pattern_that_fills_it(option):
    touch(*(f"m{number}/scan{number}.off" for number in range(4)))
    pattern = offered(refusal(**{option: 0.25}), "pattern")[0]
    splits = [split for _, split, _ in places(pattern=pattern, **{option: 0.25})]
    assert len(splits) == 4 and splits.count("train") == 3


@pytest.mark.parametrize("option", ["labels", "exclude", "test_fraction", "val_fraction"])
def test_an_earlier_pack_with_copies_cannot_be_split_or_cut(option):
    shutil.copytree(Path(__file__).parents[1] / "format2/augmented", "set")
    value = 0.5 if "fraction" in option else write("t.csv", "name,class\n")
    assert "source that the pack was made from" in str(refusal(**{option: value}))


@pytest.mark.parametrize(
    "text",
    [
        'a b,"c,d"\ne,f\n',
        "\ufeffsep=;\r\n;a b;c,d;\r\n;;;\r\n;e;f;\r\n",
        "a b\tc,d\n\ne\tf",
        '"a b"|"c,d"\ne | f\n',
    ],
)
def test_rows_are_read_with_any_separator(text):
    assert [row.cells for row in read_rows(text.encode(), "t")] == [["a b", "c,d"], ["e", "f"]]
