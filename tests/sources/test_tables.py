"""--labels, --exclude and --val-fraction."""

import json
from pathlib import Path

import pytest
from helpers import lump, make_source, names_in, off_text, report, run, write
from source_helpers import opened

from modelnet_tool import DataError, pack

TABLE = "name,class,split\n007,bolt,train\nb c,nut,test\nd.1,nut,train\n"
RIGHT = {("bolt", "train", "007"), ("nut", "test", "b c"), ("nut", "train", "d.1")}
SPELLINGS = [
    TABLE,
    "\ufeff" + TABLE.replace(",", ";").replace("\n", "\r\n"),
    TABLE.replace(",", "\t").replace("name", "File").replace("class", "LABEL"),
    "My parts, 2026,,\n,,,\n" + TABLE.replace("\n", ",\n") + ",,,\n",
    '"Split", "Category", "id"\n"Training", "bolt", "007.off"\n'
    "test, nut, x\\b c.OFF\ntrain,nut,./far/x/d.1\n",
    "\tid\tclass\tname\tsplit\n\t1\tbolt\t007\ttrain\n"
    "\t2\tnut\tb c\ttest\n\t3\tnut\td.1\ttrain\n\t4\t\tleft\t\n",
]


@pytest.fixture
def plain():
    for name in ("007", "b c", "d.1", "left"):
        write(f"set/x/{name}.off", off_text(*lump(0)))


def listed(**options):
    return {entry[:3] for entry in opened(**options).entries}


@pytest.mark.parametrize("text", SPELLINGS)
def test_labels_as_spreadsheets_save_them(plain, text):
    assert listed(labels=write("set/labels.csv", text)) == RIGHT


def test_labels_from_json_and_what_they_lack_is_counted(plain):
    write("lvis.json", json.dumps({"nut": ["b c", "d.1", "absent"], "bolt": ["007"]}))
    summary = pack("set", "out", labels="lvis.json", points=8)
    assert summary["classes"] == {"bolt": 1, "nut": 2}
    assert "lacks them: 1 (x/left.off)" in summary["notes"][0] and "absent" in summary["notes"][1]
    assert report("inspect", "set", "--labels", "lvis.json")["shapes"] == 3


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("007,bolt\n", 1, "no header"),
        (TABLE + "007,nut,train\n", 5, "both 'bolt train' and 'nut train'"),
        (TABLE + "left,nut,trian\n", 5, "'trian'"),
        (TABLE + "left,Nut.,train\n", 5, "spell it in one way"),
        (TABLE + "left,#N/A,train\n", 5, "spreadsheet"),
        ("name,class\nleft,big,nut\n", 2, "more cells"),
        ("name,class\nleft,écrou\n".encode("cp1252"), 2, "UTF-8"),
        (TABLE.encode("utf-16"), 1, "UTF-16"),
        ("name,class\nother,nut\n", None, "none of the source's shapes"),
        ('{"007": "bolt"}', None, "list of names"),
    ],
)
def test_unclear_labels_are_refused(plain, text, line, cause):
    with pytest.raises(DataError, match=cause) as caught:
        listed(labels=write("labels.csv", text))
    assert caught.value.line == line


def test_a_name_that_two_shapes_have_needs_its_folder(plain):
    write("set/y/007.off", "-")
    with pytest.raises(DataError, match="add its folders"):
        listed(labels=write("t.csv", TABLE))
    assert listed(labels=write("t.csv", "name,class\nx/007,a\ny/007,b\n")) == {
        (c, "train", "007") for c in "ab"
    }


@pytest.mark.parametrize("name", ["../up", "a/b", ".hidden"])
def test_a_class_cannot_lead_out_of_its_folder(plain, name):
    write("t.csv", f"name,class\n007,{name}\n")
    cause = "slash" if "/" in name else "can't be a file"
    assert cause in run("sample", "set", "deep/out", "--labels", "t.csv", status=1).stderr
    assert not list(Path().glob("**/*.npz"))


@pytest.mark.parametrize(
    "text",
    [
        "007\nx/b c\n",
        "\ufeffname;twin\r\n007.off;left\r\nx\\b c;d.1\r\n\r\n",
        'Bad scans\n\n"007",torn\n"x/b c.off",holes\nelse/d.1\n',
        ",name,twin\n0,007,left\n1,b c,left\n",
    ],
)
def test_exclude_reads_the_names_column(plain, text):
    assert {name for _, _, name in listed(exclude=write("t.csv", text))} == {"d.1", "left"}


def test_exclude_shifts_no_label(source):
    write("t.txt", "".join(f"a/a_{number:04d}\n" for number in range(6)))
    assert pack(source, "out", exclude="t.txt", points=8)["classes"] == {"a": 0, "b": 6, "c": 6}


def test_val_fraction_takes_from_train_class_by_class():
    source = make_source("set", "ab", 10, 2)
    for seed in (0, 1):
        summary = pack(source, f"out{seed}", val_fraction=0.2, points=8, seed=seed, no_shuffle=True)
        assert summary["splits"] == {"train": 16, "test": 4, "val": 4}
    assert [name[0] for name in names_in("out0", "val")] == list("aabb")
    assert names_in("out0", "val") == names_in("out1", "val")
