"""Our deflate of 4-byte numbers, against zlib and libdeflate."""

import zlib

import deflate
import numpy as np
import pytest

from modelnet_tool.formats.word_deflate import zlib_compress_words


def noise(count, seed=0):
    return np.random.default_rng(seed).integers(0, 1 << 32, count, np.uint32)


@pytest.mark.parametrize("period", [1, 2, 3, 5, 63, 64, 65, 1000, 8191, 8192, 8193])
def test_repeats_at_any_distance_come_back_and_shrink_within_the_window(period):
    words = np.resize(noise(period), 40_001)
    stream = zlib_compress_words(words)
    assert zlib.decompress(stream) == words.tobytes()
    assert deflate.zlib_decompress(stream, words.nbytes) == words.tobytes()
    assert (len(stream) < words.nbytes / 3) == (period <= 8192)


def test_any_length_and_any_bytes_come_back():
    for count in [*range(1, 140), 30_000]:
        few = np.random.default_rng(count).choice(noise(count // 9 + 1, count), count)
        for words in (noise(count, count), few, np.zeros(count, np.uint32)):
            assert zlib.decompress(zlib_compress_words(words)) == words.tobytes()


def test_a_block_of_a_survey_is_little_larger_than_by_zlib():
    rng = np.random.default_rng(0)
    points = rng.integers(0, 2000, (4096, 3)) / 100
    colors = rng.integers(60, 200, (4096, 3)) / 255
    row = np.hstack([points - [10, 10, 0], colors, points / [90, 70, 21]]).astype(np.float32)
    assert len(zlib_compress_words(row)) < 1.15 * len(zlib.compress(row, 4))
