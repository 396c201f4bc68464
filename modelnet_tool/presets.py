"""Read a command's options from a preset, or from a TOML file of the user's."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from modelnet_tool.errors import UsageError
from modelnet_tool.messages import Flag, Text
from modelnet_tool.request import checked_value
from modelnet_tool.settings import COMMANDS, options_of

# A config file may set these too. The command line obeys them, and the Python API ignores them.
PRINTING_SWITCHES = ("json", "quiet")


def presets_folder() -> Path:
    """Where the presets are. An installed package has its own copy of the project's `configs/`."""
    package = Path(__file__).parent
    installed = package / "configs"
    return installed if installed.is_dir() else package.parent / "configs"


def presets_of(command: str) -> list[str]:
    """The names of the presets that have a table for this command."""
    paths = sorted(presets_folder().glob("*.toml"))
    return [path.stem for path in paths if f"[{command}]" in path.read_text("utf-8").splitlines()]


def with_config(
    command: str, config: str | os.PathLike[str] | None, options: Mapping[str, Any]
) -> dict[str, Any]:
    """The options of the preset or file `config`, overridden by any `options` that aren't None."""
    chosen = {name: value for name, value in options.items() if value is not None}
    if config is None:
        return chosen
    return _ConfigFile(config, command).options() | chosen


class _ConfigFile:
    """A TOML file with a table for each command. An unknown table or option is an error."""

    def __init__(self, config: str | os.PathLike[str], command: str) -> None:
        if not isinstance(config, str | os.PathLike):
            raise UsageError(Flag("config") + f" must be a preset's name or a path, not {config!r}")
        self._command = command
        self._path = Path(config)
        preset = presets_folder() / f"{self._path}.toml"
        if not self._path.is_file() and self._path.name == str(config) and preset.is_file():
            self._path = preset
        try:
            self._text = self._path.read_text(encoding="utf-8-sig")
        except OSError as error:
            presets = ", ".join(presets_of(command)) or "all for pack"
            problem = f"{self._path}: can't be read: {error.strerror}"
            raise UsageError(f"{problem}. The presets are {presets}") from None
        except UnicodeError:
            problem = "the file is not UTF-8 text; save it as UTF-8"
            raise UsageError(f"{self._path}:1: {problem}") from None

    def options(self) -> dict[str, Any]:
        """The command's table, with underscores in its keys."""
        tables = self._tables()
        command_tables = [table for name, table in tables.items() if name.lower() == self._command]
        # One file may serve a whole pipeline, in which inspect needs no options.
        if not command_tables and self._command != "inspect":
            problem = f"{self._path}:1: there is no [{self._command}] table; add one, or drop "
            raise UsageError(problem + Flag("config"))
        options: dict[str, Any] = {}
        for table in command_tables:
            for key, value in table.items():
                name = key.lower().replace("-", "_")
                if name in options:
                    raise self._refusal(key, f"{key} is repeated; keep one")
                self._check(key, name, value)
                options[name] = self._located(name, value)
        return options

    def _tables(self) -> dict[str, dict[str, Any]]:
        import tomllib

        try:
            tables = tomllib.loads(self._text)
        except tomllib.TOMLDecodeError as error:
            found = re.search(r"at line (\d+)", str(error))
            line = found[1] if found else 1
            raise UsageError(f"{self._path}:{line}: this is not TOML: {error}") from None
        for name, table in tables.items():
            if name.lower() not in COMMANDS or not isinstance(table, dict):
                wanted = ", ".join(f"[{command}]" for command in COMMANDS)
                problem = f"{name} is not a command's table; put options under {wanted}"
                raise self._refusal(name, problem)
        return tables

    def _check(self, key: str, name: str, value: Any) -> None:
        if name in PRINTING_SWITCHES:
            if not isinstance(value, bool):
                raise self._refusal(key, f"{key} can't be {value!r}")
        elif name not in options_of(self._command):
            raise self._refusal(key, f"{key} is no option of {self._command}; see its help")
        else:
            try:
                checked_value(name, value)
            except UsageError as error:
                raise self._refusal(key, error.reason) from None

    def _located(self, name: str, value: Any) -> Any:
        """The value as it is, but a preset's `part_map` becomes a path in the presets' folder."""
        if name == "part_map" and self._path.parent == presets_folder():
            return presets_folder() / value
        return value

    def _refusal(self, key: str, cause: Text) -> UsageError:
        """An error that names the line on which a key or a table's name stands."""
        found = re.search(rf"^[ \t\[\"']*{re.escape(key)}\b", self._text, re.MULTILINE)
        line = 1 + self._text.count("\n", 0, found.start() if found else 0)
        return UsageError(f"{self._path}:{line}: " + cause)
