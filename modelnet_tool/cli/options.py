"""The options, defined once. Their defaults and checks are in `settings`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from modelnet_tool.settings import CHOICES, DEFAULTS, OPTIONS, TEXT_LAYOUT_DEFAULTS, flag

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_HELP = {
    "points": ("N", "Points per shape."),
    "method": (None, "How points are chosen."),
    "oversample": ("K", "fps chooses among K x N surface points."),
    "normals": (None, "Turn normals to the side that can be seen, or follow the vertex order."),
    "surface": (None, "visible leaves out surface that can't be seen from outside."),
    "seed": ("S", "Seeds the points, the order of rows and --augment."),
    "format": (None, "The format of a tree of clouds."),
    "center": (None, "Centre on the mean, or on the bounding box."),
    "no_normalize": (None, "Keep position and size."),
    "axes": ("A,B,C", "The source axis of each output axis.  [default: by format]"),
    "layout": (None, "Classification shards, part segmentation shards, or text files."),
    "shard_size": ("N", "Shapes per shard."),
    "no_shuffle": (None, "Order rows by class and name."),
    "compression": (None, "Of the shards."),
    "list_prefix": ("P", "The folder written in train_files.txt.  [default: OUT]"),
    "classes": ("FILE|A,B,C", "Which classes, in label order.  [default: all]"),
    "test_fraction": ("F", "For a source with no splits: the share of each class to test on."),
    "augment": ("N", "Extra rotated and jittered copies of each training shape."),
    "jitter": ("SIGMA", "The deviation of --augment's noise."),
    "jitter_clip": ("LIMIT", "Where --augment's noise is clipped."),
    "no_rotate": (None, "Let --augment only jitter."),
    "skip_bad": (None, "Finish without the files that can't be used."),
    "overwrite": (None, "Replace earlier, different output."),
    "workers": ("N", "Processes to use.  [default: the usable cores]"),
    "scheduler": ("ADDRESS", "Run on this Dask cluster."),
}

PATH = click.Path(path_type=Path)


def source_and_out(function: Callable[..., Any]) -> Callable[..., Any]:
    function = click.argument("out", type=PATH)(function)
    return click.argument("source", type=click.Path(exists=True, path_type=Path))(function)


def options_of(command: str) -> Decorator:
    """A command's options. One that is left out reaches it as None, so that it can be inherited."""
    options = [_option(name, command) for name in OPTIONS[command]] + [
        click.option("--config", type=PATH, metavar="FILE", help="TOML with a table per command."),
        click.option("--json", is_flag=True, default=None, help="Print one JSON object."),
        click.option("--quiet", is_flag=True, default=None, help="Print no progress or summary."),
    ]

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _option(name: str, command: str) -> Decorator:
    metavar, text = _HELP[name]
    default = DEFAULTS[name]
    if isinstance(default, bool):
        return click.option(flag(name), is_flag=True, default=None, help=text)
    if default is not None:
        special = command == "pack" and TEXT_LAYOUT_DEFAULTS.get(name)
        text += f"  [default: {default}{f'; {special} for --layout text' if special else ''}]"
    if name == "axes":
        return click.option(flag(name), multiple=True, metavar=metavar, help=text)
    kind: Any = int if name == "workers" else str if default is None else type(default)
    if name in CHOICES:
        kind = click.Choice(CHOICES[name], case_sensitive=False)
    return click.option(flag(name), type=kind, metavar=metavar, help=text)
