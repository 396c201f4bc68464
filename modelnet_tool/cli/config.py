"""Read a command's options from a TOML file."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from modelnet_tool.errors import UsageError
from modelnet_tool.settings import COMMANDS, Settings

_SWITCHES = ("json", "quiet")


def presets() -> dict[str, Path]:
    """An installed package has its own copy of the project's `configs/`."""
    package = Path(__file__).parents[1]
    folder = next(filter(Path.is_dir, [package / "configs"]), package.parent / "configs")
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def read_config(given: str, command: str, known: Collection[str]) -> dict[str, Any]:
    """The command's table, with underscores in its keys. Nothing in it may go unnoticed."""
    import tomllib

    path = Path(given) if Path(given).is_file() else presets().get(given, Path(given))
    try:
        text = path.read_text(encoding="utf-8-sig")
        tables = tomllib.loads(text)
    except OSError as error:
        raise UsageError(
            f"{path}: can't be read: {error.strerror}. The presets are {', '.join(presets())}"
        ) from None
    except UnicodeError:
        raise UsageError(f"{path}:1: the file is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        raise UsageError(f"{path}:{line[1] if line else 1}: this is not TOML: {error}") from None

    def refuse(key: str, cause: str) -> UsageError:
        found = re.search(rf"^[ \t\[\"']*{re.escape(key)}\b", text, re.MULTILINE)
        line = 1 + text.count("\n", 0, found.start() if found else 0)
        return UsageError(f"{path}:{line}: {cause}")

    options: dict[str, Any] = {}
    for name, table in tables.items():
        if name.lower() not in COMMANDS or not isinstance(table, dict):
            wanted = ", ".join(f"[{name}]" for name in COMMANDS)
            raise refuse(name, f"{name} is not a command's table; put options under {wanted}")
        for key, value in table.items() if name.lower() == command else ():
            option = key.lower().replace("-", "_")
            if option not in known or option in options:
                raise refuse(key, f"{key} is repeated, or no option of {command}; see --help")
            try:
                if option not in _SWITCHES:
                    Settings.of(command, **{option: value})
                elif type(value) is not bool:
                    raise UsageError(f"{key} can't be {value!r}")
            except UsageError as error:
                raise refuse(key, str(error)) from None
            options[option] = value
    if command != "inspect" and command not in map(str.lower, tables):
        raise UsageError(f"{path}:1: there is no [{command}] table; add one, or drop --config")
    return options
