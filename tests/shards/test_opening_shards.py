"""What is blamed on a shard, and what is not."""

import errno
import io
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import report, run

from modelnet_tool import DataError, load_split, pack
from modelnet_tool.shards import opening
from modelnet_tool.shards.reading import index_of
from modelnet_tool.shards.writing import encode_row, write_shard

DATA = np.random.default_rng(0).normal(size=(5, 30, 3)).astype("f4")
LABELS = np.zeros((5, 1), "u1")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")


@pytest.fixture(autouse=True)
def no_workers(monkeypatch):
    """Starting them would take longer than these small jobs."""
    monkeypatch.setattr("modelnet_tool.execution.workers.usable_cores", lambda: 1)


def save(**options):
    Path("set").mkdir(exist_ok=True)
    with h5py.File("set/train.h5", "w") as file:
        file.create_dataset("data", data=DATA, **options)
        file["label"] = LABELS


@pytest.mark.parametrize("shape", [(10**9, 2048, 3), (10**9, 1, 3), (2, 10**7, 3), (2, 64, 3)])
@pytest.mark.parametrize("chunks", [None, True])
def test_rows_that_are_claimed_but_not_stored_are_refused(shape, chunks):
    Path("set").mkdir()
    with h5py.File("set/train.h5", "w") as file:
        file.create_dataset("data", shape, "f4", chunks=chunks)
    assert "claims the shape" in run("pack", "set", "out", status=1).stderr
    for path in ("set", "set/train.h5"):
        assert "claims the shape" in run("inspect", path, status=1).stderr
    with pytest.raises(DataError, match="claims the shape"):
        load_split("set")


def test_another_dataset_may_not_claim_much_either():
    save()
    with h5py.File("set/train.h5", "a") as file:
        file.create_dataset("extra", (5, 10**9), "f4")
    with pytest.raises(DataError, match="`extra` claims the shape"):
        load_split("set")


@pytest.mark.parametrize("mode", ["r", "a"])
@pytest.mark.parametrize("workers", [1, 2])
def test_a_shard_that_this_process_has_open_is_read(mode, workers):
    save()
    with h5py.File("set/train.h5", mode):
        assert pack("set", "out", workers=workers)["shapes"] == 5
        assert (load_split("set")["data"] == DATA).all()
        assert report("inspect", "set", "--workers", workers)["problems"] == []


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_a_shard_that_this_process_is_still_writing_is_read_as_it_stands(libver):
    Path("set").mkdir()
    with h5py.File("set/train.h5", "w", libver=libver) as file:
        file.create_dataset("data", data=DATA, compression="gzip")
        file["label"] = LABELS
        assert pack("set", "out", workers=2)["shapes"] == 5
        assert (load_split("set")["data"] == DATA).all()


@linux
def test_a_full_disk_is_not_blamed_on_the_shard_that_is_unpacked():
    save(chunks=(5, 30, 3), compression="gzip")
    with pytest.raises(OSError, match="No space") as caught:
        index_of(str(Path("set/train.h5").resolve()), "").unpack(["data"], "/dev/full")
    assert caught.value.errno == errno.ENOSPC


@linux
def test_a_full_disk_stops_the_writing_of_a_shard():
    row = encode_row({"data": np.zeros((100_000, 3), "f4")}, {"label": LABELS[0]}, False)
    with pytest.raises(OSError, match="No space"):
        write_shard("/dev/full", [row] * 3, 3, False)


@pytest.mark.parametrize("failure", [OSError(errno.EIO, "Input/output error"), MemoryError()])
def test_a_failure_while_reading_is_not_blamed_on_the_shard(failure, monkeypatch):
    class Failing(io.FileIO):
        def readinto(self, buffer):
            if len(buffer) == DATA.nbytes:
                raise failure
            return super().readinto(buffer)

    save()
    monkeypatch.setattr(opening, "_open_file", Failing)
    with pytest.raises(type(failure)):
        load_split("set")


def test_hdf5s_own_lack_of_memory_is_not_blamed_on_the_shard():
    save()
    said = "Can't synchronously read data (memory allocation failed for raw data chunk)"
    with pytest.raises(MemoryError), opening.open_shard(Path("set/train.h5")):
        raise OSError(said)


@pytest.mark.parametrize("chunks", [(1, 30, 3), (5, 30, 3)])
def test_a_damaged_chunk_is_blamed_on_the_shard(chunks):
    save(chunks=chunks, compression="gzip")
    with h5py.File("set/train.h5") as file:
        offset = file["data"].id.get_chunk_info(0).byte_offset
    with open("set/train.h5", "r+b") as stream:
        stream.seek(offset + 20)
        stream.write(bytes(40))
    assert "torn" in run("pack", "set", "out", status=1).stderr
    with pytest.raises(DataError, match="torn"):
        load_split("set")
