"""The options, as the command line takes them from the table in `settings`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from modelnet_tool.cli.config import presets
from modelnet_tool.layouts.table import LAYOUTS
from modelnet_tool.settings import OPTIONS, Option, flag, options_of

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

PATH = click.Path(path_type=Path)
_CONFIG = "Options from a TOML file, or from a preset: {}."
_TOPICS = ("source", "sampling", "frame", "output", "job")


class Command(click.Command):
    """Its help lists the options by topic."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows: dict[str, list[tuple[str, str]]] = {topic: [] for topic in _TOPICS}
        for param in self.get_params(ctx):
            if isinstance(param, click.Option) and (row := param.get_help_record(ctx)):
                rows[OPTIONS[param.name].topic if param.name in OPTIONS else "job"].append(row)
        for topic in filter(rows.get, rows):
            with formatter.section(topic.capitalize()):
                formatter.write_dl(rows[topic], col_max=22)


def examples(*lines: str) -> str:
    return "\b\nExamples:" + "".join(f"\n  modelnet-tool {line}" for line in lines)


def source_and_out(function: Callable[..., Any]) -> Callable[..., Any]:
    function = click.argument("out", type=PATH)(function)
    return click.argument("source", type=click.Path(exists=True, path_type=Path))(function)


def with_options(command: str) -> Decorator:
    """A command's options. One that is left out reaches it as None, so that it can be inherited."""
    options = [_option(name, option, command) for name, option in options_of(command).items()] + [
        click.option("--config", metavar="NAME|FILE", help=_CONFIG.format(", ".join(presets()))),
        click.option("--json", is_flag=True, default=None, help="Print one JSON object."),
        click.option("--quiet", is_flag=True, default=None, help="Print no progress or summary."),
    ]

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _option(name: str, option: Option, command: str) -> Decorator:
    kind, text = option.kind, option.help
    if kind.type is bool:
        return click.option(flag(name), is_flag=True, default=None, help=text)
    if option.default is not None:
        layouts = LAYOUTS.items() if command == "pack" else ()
        own = [
            f"{x.defaults[name]} for {n}" for n, x in layouts if x.defaults and name in x.defaults
        ]
        text += f"  [default: {'; '.join([str(option.default), *own])}]"
    metavar = f"[{'|'.join(LAYOUTS)}]" if name == "layout" else kind.metavar
    if "auto" in kind.choices:
        return click.option(
            flag(name), is_flag=False, flag_value="auto", metavar=metavar, help=text
        )
    many = kind.type is list
    return click.option(
        flag(name), type=str if many else kind.type, multiple=many, metavar=metavar, help=text
    )
