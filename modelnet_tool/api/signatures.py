"""Show the options of `pack` and `inspect`, from `settings`, in `help()` and in an editor."""

import inspect
import os
import textwrap
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, Protocol, cast

from modelnet_tool.execution.workers import Progress
from modelnet_tool.settings import options_of
from modelnet_tool.sources.python_shapes import Shape

PathLike = str | os.PathLike[str]
SourceLike = PathLike | Iterable[Shape]
Options = ParamSpec("Options")


class PackFunction(Protocol[Options]):
    """The type of `pack`, as an editor sees it."""

    def __call__(
        self,
        source: SourceLike,
        out: PathLike,
        progress: Progress | bool | None = None,
        config: PathLike | None = None,
        *_: Options.args,
        **options: Options.kwargs,
    ) -> dict[str, Any]: ...


class InspectFunction(Protocol[Options]):
    """The type of `inspect`, as an editor sees it."""

    def __call__(
        self,
        path: SourceLike,
        config: PathLike | None = None,
        *_: Options.args,
        **options: Options.kwargs,
    ) -> dict[str, Any]: ...


def as_pack[**Options](table: Callable[Options, Any]) -> Callable[[Any], PackFunction[Options]]:
    """A decorator that gives `pack` the fields of the dataclass `table` as its keywords."""
    return lambda function: cast(PackFunction[Options], _documented(function, "pack"))


def as_inspect[**Options](
    table: Callable[Options, Any],
) -> Callable[[Any], InspectFunction[Options]]:
    """A decorator that gives `inspect` the fields of the dataclass `table` as its keywords."""
    return lambda function: cast(InspectFunction[Options], _documented(function, "inspect"))


def _documented(function: Any, command: str) -> Any:
    """The function, with each option of the command in its signature and its docstring."""
    signature = inspect.signature(function)
    # The last parameter is **options, which the named options replace.
    *parameters, _ = signature.parameters.values()
    lines = [inspect.cleandoc(function.__doc__ or ""), "", "Options:"]
    for name, option in options_of(command).items():
        keyword = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option.default)
        parameters.append(keyword)
        text = f"{name}: {option.help}"
        if option.kind.choices:
            text += f" One of {', '.join(option.kind.choices)}."
        lines.append(textwrap.fill(text, 96, initial_indent="  ", subsequent_indent="      "))
    function.__signature__ = signature.replace(parameters=parameters)
    function.__doc__ = "\n".join(lines)
    return function
