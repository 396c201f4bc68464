"""Summaries and reports as the plain values that `--json` prints and the API gives."""

import math
from dataclasses import fields, is_dataclass
from typing import Any

from modelnet_tool.errors import DataError
from modelnet_tool.messages import Flag, Message, Spelling, spell


def plain_values(value: Any, spelling: Spelling) -> Any:
    """The value as JSON can hold it. `spelling` writes the options in its messages."""
    if isinstance(value, Message | Flag):
        return spell(value, spelling)
    if isinstance(value, DataError):
        return {"path": value.path, "line": value.line, "message": spell(value.reason, spelling)}
    if is_dataclass(value):
        return _plain_dataclass(value, spelling)
    if isinstance(value, dict):
        return {name: plain_values(item, spelling) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_values(item, spelling) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def _plain_dataclass(value: Any, spelling: Spelling) -> dict[str, Any]:
    """A dict of the fields that a dataclass's repr shows, with those of `facts` merged in."""
    shown = {each.name: getattr(value, each.name) for each in fields(value) if each.repr}
    result = plain_values(shown, spelling)
    facts = result.pop("facts", None)
    return result | (facts or {})
