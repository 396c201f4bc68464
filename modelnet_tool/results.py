"""Summaries and reports as the plain values that `--json` prints and the API gives."""

import math
from dataclasses import fields, is_dataclass
from typing import Any

from modelnet_tool.errors import DataError
from modelnet_tool.messages import Message, as_flag, spell


def plain_values(value: Any) -> Any:
    """A dataclass becomes a dict, into which its field `facts` is spread. JSON has no NaN."""
    if isinstance(value, DataError):
        return {"path": value.path, "line": value.line, "message": spell(value.reason, as_flag)}
    if isinstance(value, Message):
        return spell(value, as_flag)
    if is_dataclass(value):
        hidden = {field.name for field in fields(value) if not field.repr}
        shown = {name: item for name, item in vars(value).items() if name not in hidden}
        facts = plain_values(shown.pop("facts", None))
        return plain_values(shown) | (facts or {})
    if isinstance(value, dict):
        return {name: plain_values(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_values(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
