"""The table of --part-map: which row fits a part."""

import fnmatch
import pickle
import random

import pytest
from helpers import write

from modelnet_tool.errors import DataError
from modelnet_tool.sources.tables.part_map import read_part_map


def table_of(text):
    return read_part_map(write("map.csv", text))


@pytest.mark.parametrize(
    "text",
    [
        "leg,frame\nfloor,-\n3,seat\narm,frame\n",
        "\ufeffFrom;To\r\nleg;frame\r\n\r\nfloor;-\r\n3.0;seat\r\narm ; frame;\r\n",
        'My parts\nfrom,to\n"leg",frame\nfloor,-\n3,seat\narm,frame\n',
        "leg,frame\nfloor,-\nfrom,to\n3,seat\narm,frame\n",
    ],
)
def test_a_table_is_read_as_people_save_it(text):
    table = table_of(text)
    assert list(table.targets) == ["frame", "seat"]
    targets = map(table.for_shape("any").target, ["leg", "floor", "3", "3.0", "arm", "30", "from"])
    assert list(targets) == ["frame", "-", "seat", "seat", "frame", None, None]


def test_the_first_row_that_fits_any_spelling_counts():
    rng = random.Random(0)

    def word(letters):
        return "".join(rng.choices(letters, k=rng.randint(1, 3)))

    for _ in range(60):
        rows = [(rng.choice(["", word("ab*") + "/"]), word("ab*")) for _ in range(6)]
        table = table_of("".join(f"{n}{part},to{k}\n" for k, (n, part) in enumerate(rows)))
        for _ in range(10):
            shape, spellings = word("ab"), [word("ab"), word("ab")]
            fitting = [
                f"to{k}"
                for k, (name, part) in enumerate(rows)
                if fnmatch.fnmatchcase(shape, name[:-1] or "*") and fnmatch.filter(spellings, part)
            ]
            assert table.for_shape(shape).target(*spellings) == next(iter(fitting), None)


def test_a_parts_own_name_may_have_a_slash_or_a_bracket():
    table = table_of("7/chair/back,own\nchair/back,general\n*/chair/arm,any\n[x]?,odd\n")
    assert table.for_shape("7").target("chair/back") == "own"
    other = table.for_shape("8")
    targets = map(other.target, ["chair/back", "chair/arm", "[x]?", "xy"])
    assert list(targets) == ["general", "any", "odd", None]


def test_a_shape_gets_only_its_own_rows_of_a_big_table():
    text = "".join(f"{n // 10}/new-{n % 10},part{n % 7}\n" for n in range(20_000)) + "*,-\n"
    own = table_of(text).for_shape("12")
    assert len(pickle.dumps(own)) < 2000
    copy = pickle.loads(pickle.dumps(own))
    assert (copy.target("new-3"), copy.target("other"), copy) == (f"part{123 % 7}", "-", own)
    assert repr(table_of(text.replace("\n13/new-0", "\n13/x")).for_shape("12")) == repr(own)
    assert repr(table_of(text.replace("\n12/new-0", "\n12/x")).for_shape("12")) != repr(own)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("a,b\nc\n", 2),
        ("a,b\nc,d,e\n", 2),
        ("a,b\n,c\n", 2),
        ("to,from\na,b\n", 1),
        ("from,to", None),
    ],
)
def test_a_table_of_another_form_is_refused(text, line):
    with pytest.raises(DataError) as caught:
        table_of(text)
    assert (caught.value.path, caught.value.line) == ("map.csv", line)
