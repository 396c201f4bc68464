"""The options that a user has set, before defaults fill in the rest."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from modelnet_tool.errors import UsageError
from modelnet_tool.messages import Flag, Text
from modelnet_tool.settings import OPTIONS, Settings, options_of


@dataclass(frozen=True)
class Request:
    """The checked value of each option that the user set.

    It is used only to plan a job. The steps see `Settings`, in which every option has a value.
    """

    values: Mapping[str, Any]

    @classmethod
    def of(cls, command: str, options: Mapping[str, Any]) -> Request:
        """Check the options of a command. One that is None counts as not set."""
        known = options_of(command)
        values = {}
        for name, value in options.items():
            if name not in known:
                raise UsageError(f"{command} has no option {name!r}; it takes {', '.join(known)}")
            if value is not None:
                values[name] = checked_value(name, value)
        return cls(values)

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def settings(self, *defaults: Mapping[str, Any]) -> Settings:
        """All options: the user's value, else the last in `defaults`, else the usual default."""
        values: dict[str, Any] = {}
        for layer in defaults:
            values |= {name: value for name, value in layer.items() if value is not None}
        return Settings(**values | dict(self.values))

    def refuse(self, names: Iterable[str], reason: Text) -> None:
        """Raise if any of these options is set, and not turned off.

        reason: what follows "can't apply" in the message, such as "to one shard".
        """
        for name in names:
            value = self.values.get(name)
            turned_off = value is None or value is False or value == ()
            if not turned_off:
                raise UsageError(Flag(name) + " can't apply " + reason + "; leave it out")


def checked_value(name: str, value: Any) -> Any:
    """An option's value in its standard form. False turns off any option that is off by default."""
    option = OPTIONS[name]
    # A seed or a row is a number even when it is 0, so neither can be off.
    can_be_off = not option.default and name not in ("seed", "row")
    if value is False and can_be_off:
        return option.default
    return option.kind.check(Flag(name), value)
