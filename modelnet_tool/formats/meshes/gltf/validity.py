"""Take values from a glTF's JSON, any of which may be absent or of the wrong type."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from modelnet_tool.errors import DataError, ModelNetError

Json = dict[str, Any]


def damaged(cause: str) -> DataError:
    return DataError(f"the glTF is not valid: {cause}; export it again")


@contextmanager
def refusing_bad_json() -> Iterator[None]:
    """Turn the exceptions that wrong JSON values cause into a DataError, so none needs a check."""
    try:
        with np.errstate(all="ignore"):
            yield
    except ModelNetError:
        raise
    except KeyError as error:
        raise damaged(f"{str(error)[:40]} is missing or unknown") from None
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        raise damaged(f"a value has the wrong type or size ({str(error)[:80]})") from None


def extension(item: Json, name: str) -> Json:
    """An object's extension of this name; empty if it has none."""
    extensions = item.get("extensions") or {}
    return extensions.get(name) or {}


def whole_number(item: Json, key: str, default: int | None = None) -> int:
    """A value that must be 0, 1, 2 and so on. Without a default, it must be there."""
    value = item[key] if default is None else item.get(key, default)
    if value < 0 or value != int(value):
        raise damaged(f"{key} is {value}, and not a count")
    return int(value)
