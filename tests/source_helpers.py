"""List a source without reading its shapes, and take up what a refusal offers."""

import pytest
from helpers import write

from modelnet_tool.errors import ModelNetError
from modelnet_tool.messages import Flag, as_flag, spell
from modelnet_tool.request import Request
from modelnet_tool.sources.selection import open_source, select


def opened(path="set", **options):
    """The source as `pack` would see it with these options."""
    settings = Request.of("pack", options).settings()
    source = open_source(path, settings)
    select(source, settings)
    return source


def places(path="set", **options):
    """The class, split and name of each shape."""
    return {(e.class_name, e.split, e.name) for e in opened(path, **options).entries}


def refusal(path="set", **options):
    with pytest.raises(ModelNetError) as caught:
        opened(path, **options)
    return caught.value


def offered(error, option):
    """The values that a refusal offers for an option."""
    flags = [piece for piece in error.reason.pieces if isinstance(piece, Flag)]
    return [flag.value for flag in flags if flag.name == option and flag.value is not None]


def notes_of(source):
    return "\n".join(spell(note, as_flag) for note in source.all_notes())


def touch(*paths, content="-"):
    """Write files under set/."""
    for path in paths:
        write(f"set/{path}", content)
