"""Finding and reading the files that a mesh refers to."""

import errno
import os
from pathlib import Path

import pytest
from helpers import write

from modelnet_tool import DataError
from modelnet_tool.formats.reading import find_companion, open_beside, read_file


def opened(name):
    return open_beside(os.path.abspath("source/meshes/m.obj"), name)


@pytest.mark.parametrize("folder", ["meshes/Textures", "textures", "materials/textures"])
def test_a_texture_is_found_in_the_usual_folders(folder):
    write("source/meshes/m.obj", "")
    write(f"source/{folder}/Wood.png", "wood")
    assert opened("C:\\Users\\me\\wood.PNG") == b"wood"


def test_a_texture_beside_the_mesh_comes_before_one_in_those_folders():
    write("source/meshes/wood.png", "beside")
    write("source/meshes/textures/wood.png", "further")
    assert opened("maps/wood.png") == b"beside"


def test_only_images_are_looked_for_in_those_folders():
    write("source/meshes/textures/m.seg", "1")
    with pytest.raises(DataError, match="not in the source"):
        opened("m.seg")


def test_nothing_outside_the_source_is_looked_at():
    asked = []
    assert find_companion("", "../wood.png", asked.append) is None
    assert asked == ["wood.png", "textures/wood.png"]


def test_a_missing_file_or_a_folder_is_a_fault_of_the_data():
    write("folder/file", "")
    for path in ("missing", "folder", "folder/file/inside"):
        with pytest.raises(DataError, match="can't be read"):
            read_file(Path(path))


@pytest.mark.parametrize("code", [errno.EIO, errno.ENOMEM, errno.EMFILE])
@pytest.mark.parametrize("call", ["stat", "listdir", "fstat"])
def test_a_failure_of_the_machine_is_not_taken_for_a_missing_file(monkeypatch, call, code):
    write("source/meshes/Wood.png", "wood")
    if call == "listdir" and os.path.exists("source/meshes/wood.png"):
        pytest.skip("this file system ignores letter case, so no folder is listed")

    def fail(*args, **options):
        raise OSError(code, os.strerror(code))

    with monkeypatch.context() as patch, pytest.raises(OSError) as caught:
        patch.setattr(os, call, fail)
        opened("wood.png")
    assert caught.value.errno == code
