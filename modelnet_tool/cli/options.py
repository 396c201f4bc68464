"""The options and the help, as the command line takes them from the table in `settings`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from modelnet_tool import option_kinds
from modelnet_tool.layouts.table import LAYOUTS
from modelnet_tool.messages import Flag, as_flag
from modelnet_tool.presets import presets_of
from modelnet_tool.settings import OPTIONS, Option, options_of

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_TOPICS = ("source", "points", "frame", "scans and scenes", "output", "job")
# A user may expect a second of these to add to the first. Click would keep only the last.
_ONLY_ONCE = ("pattern", "labels", "exclude", "classes", "part_map", "keep")


class Command(click.Command):
    """A command whose help lists its options by topic, and then its layouts and presets."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows: dict[str, list[tuple[str, str]]] = {topic: [] for topic in _TOPICS}
        for parameter in self.get_params(ctx):
            row = parameter.get_help_record(ctx)
            if isinstance(parameter, click.Option) and row:
                topic = OPTIONS[parameter.name].topic if parameter.name in OPTIONS else "job"
                rows[topic].append(row)
        if "layout" in options_of(self.name or ""):
            rows["layouts"] = [(name, info.help) for name, info in LAYOUTS.items()]
        for topic, topic_rows in rows.items():
            if topic_rows:
                with formatter.section(topic.capitalize()):
                    formatter.write_dl(topic_rows, col_max=22)
        if presets := presets_of(self.name or ""):
            with formatter.section("Presets, for --config"):
                formatter.write_text(", ".join(presets))


def examples(*lines: str) -> str:
    """The examples at the end of a command's help. The backspace stops Click from rewrapping."""
    return "\b\nExamples:" + "".join(f"\n  modelnet-tool {line}" for line in lines)


def source_and_out(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the arguments SOURCE and OUT."""
    function = click.argument("out", type=click.Path(path_type=Path))(function)
    return click.argument("source", type=click.Path(exists=True, path_type=Path))(function)


def with_options(command: str) -> Decorator:
    """A decorator that adds a command's options.

    An option that is left out reaches the command as None and not as its default, so that a preset,
    a layout or the source can still give it a value.
    """
    options = [_option(name, option, command) for name, option in options_of(command).items()]
    options += [
        click.option("--config", metavar="NAME|FILE", help="Options from a preset or a TOML file."),
        click.option("--json", is_flag=True, default=None, help="Print one JSON object."),
        click.option("--quiet", is_flag=True, default=None, help="Print no progress or summary."),
    ]

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _option(name: str, option: Option, command: str) -> Decorator:
    flag = as_flag(Flag(name))
    kind = option.kind
    if name == "colors":
        # A preset, a layout or a source may turn colours on, so there must be a way to say no.
        return click.option("--colors/--no-colors", default=None, help=option.help)
    if kind.type is bool:
        return click.option(flag, is_flag=True, default=None, help=option.help)
    text = option.help + _defaults_text(name, option, command)
    if kind is option_kinds.PARTS:
        return click.option(flag, is_flag=False, flag_value="auto", metavar=kind.metavar, help=text)
    if name in _ONLY_ONCE:
        return click.option(flag, multiple=True, callback=_only, metavar=kind.metavar, help=text)
    if kind.type is list:
        return click.option(flag, multiple=True, metavar=kind.metavar, help=text)
    return click.option(flag, type=kind.type, metavar=kind.metavar, help=text)


def _only(_: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> str | None:
    """The one value of an option, or None if it was left out."""
    if len(set(values)) > 1:
        raise click.UsageError(f"{parameter.opts[0]} can be given only once; join its values")
    return values[0] if values else None


def _defaults_text(name: str, option: Option, command: str) -> str:
    """The "[default: ...]" of an option's help, with any other default that a layout has."""
    defaults = []
    if option.default not in (None, ()):
        defaults.append(str(option.default))
    if "layout" in options_of(command):
        for layout, info in LAYOUTS.items():
            if name in info.defaults:
                defaults.append(f"{info.defaults[name]} for {layout}")
    return f"  [default: {'; '.join(defaults)}]" if defaults else ""
