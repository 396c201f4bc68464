"""The compiled reader and printer of numbers, against Python's own."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelnet_tool.formats.text.printer import print_faces, print_rows
from modelnet_tool.formats.text.scanner import scan
from modelnet_tool.model.mesh import Polygons


def assert_read_exactly(words):
    values = scan(" ".join(words).encode(), 0).values
    assert values.tobytes() == np.array([float(word) for word in words]).tobytes()


@pytest.mark.parametrize("form", ["%.6f", "%g", "%.9e", "%r", "%.17g", "%.18e", "%.25f", "%+.3E"])
def test_random_numbers_are_read_as_float_reads_them(form):
    rng = np.random.default_rng(0)
    values = rng.normal(size=40_000) * 10.0 ** rng.integers(-70, 70, 40_000)
    assert_read_exactly([form % value for value in [*values.tolist(), *rng.random(9999).tolist()]])


def test_hard_numbers_are_read_as_float_reads_them():
    halfway = [str(2**k + 2 ** (k - 53) + d) for k in range(53, 66) for d in (-1, 0, 1)]
    edges = "1. .5 -.5e1 +7 -0 0e999 1e22 1e23 4.9e-324 1.7976931348623157e308 1e-999"
    assert_read_exactly(
        [*halfway, *edges.split(), "0." + "0" * 90 + "1", "0" * 23 + "1", "9" * 19, "9" * 20]
    )


@given(
    st.lists(
        st.from_regex(
            r"[+-]?([0-9]{1,22}\.?[0-9]{0,22}|\.[0-9]{1,22})([eE][+-]?[0-9]{1,2})?", fullmatch=True
        ),
        min_size=1,
    )
)
def test_any_spelling_is_read_as_float_reads_it(words):
    assert_read_exactly(words)


@pytest.mark.parametrize(
    "word",
    [
        "-",
        ".",
        "1e",
        "e5",
        "1.2.3",
        "1-2",
        "0x10",
        "1_0",
        "1e999",
        "nan",
        "1,5",
        "1.#QNAN",
        "-1.#IND00",
    ],
)
def test_what_is_not_a_finite_number_is_not_read(word):
    table = scan(f"1 {word}".encode(), 0)
    assert table.not_finite == 1 and np.isnan(table.values[1])


def test_nan_and_inf_are_told_from_text():
    table = scan(b"NaN -nan(ind) -1.#IND00 -Infinity inf nanny info 7 1.# 8\nnan", 0)
    assert table.is_text().tolist() == [0, 0, 0, 0, 0, 1, 1, 0, 1, 0, 0]
    assert table.values[[3, 4, 7]].tolist() == [-np.inf, np.inf, 7]


@pytest.mark.parametrize("decimals", [0, 6, 9, 12, 18, 30])
def test_printed_digits_equal_percent_f(decimals):
    rng = np.random.default_rng(0)
    halves = (rng.integers(0, 10**7, 9000) + 0.5) / 10**decimals
    special = np.array([0, -0.0, 0.5, 1.5, 2**-7, -1e-9, 0.9999995, 9.9999999, 99.5])
    for values in (halves, special, *(rng.normal(size=3000) * 10.0**k for k in range(-14, 20, 3))):
        table = values.reshape(-1, 3)
        expected = "".join(",".join(f"{x:.{decimals}f}" for x in row) + "\n" for row in table)
        assert print_rows(table, [decimals] * 3, ",").decode() == expected


def test_faces_are_printed_with_indices_of_any_length():
    corners = np.array([0, 9, 10, 99_999_999, 100_000_000, 2_000_000_001], np.int32)
    polygons = Polygons(np.array([4, 2], np.int32), corners)
    assert print_faces(polygons, obj=False) == b"4 0 9 10 99999999\n2 100000000 2000000001\n"
    assert print_faces(polygons, obj=True) == b"f 1 10 11 100000000\nf 100000001 2000000002\n"
