"""Messages are written for the command line. From the API they name arguments instead."""

import functools
import re
from collections.abc import Callable
from typing import Any, TypeVar, cast

from modelnet_tool.errors import BadFilesError, ModelNetError
from modelnet_tool.settings import OPTIONS, flag

Function = TypeVar("Function", bound=Callable[..., Any])

_NAMES = {flag(name): name for name in OPTIONS}
_FLAG = re.compile(
    rf"(?<![^\s(])({'|'.join(_NAMES)})(?![\w/:-]|\.\w)"
    r"""(?: ('[^']*'|"[^"]*"|(?:\w+=)?[-\w]+(?:,[-\w]+)+|[-\w]+))?"""
)


def as_arguments(text: str) -> str:
    """`add --skip-bad, or --axes x,y,z` becomes `add skip_bad=True, or axes="x,y,z"`."""

    def replace(found: re.Match[str]) -> str:
        name, word = _NAMES[found[1]], found[2] or ""
        kind = OPTIONS[name].kind
        if word.isdigit():
            return f"{name}={word}"
        if (
            word in kind.choices
            or "," in word
            or word.startswith(("'", '"'))
            or (name == "layout" and word not in ("must", ""))
        ):
            return f"""{name}="{word.strip("'" + '"')}\""""
        return f"{name}{'=True' * (kind.type is bool)} {word}".rstrip()

    return _FLAG.sub(replace, text).replace("--json has", "the result has")


def naming_arguments(function: Function) -> Function:
    @functools.wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        try:
            return function(*args, **options)
        except ModelNetError as error:
            for each in (error, *(error.files if isinstance(error, BadFilesError) else ())):
                if isinstance(each.reason, str):
                    each.reason = as_arguments(each.reason)
            raise

    return cast(Function, call)
