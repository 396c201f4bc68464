"""Stand a shape upright.

A *turn* names the source axis of each output axis: "x,z,-y" takes a shape from z up to y up.
"""

from dataclasses import dataclass

from modelnet_tool.axes import (
    UNTURNED,
    Z_UP,
    axes_by_suffix,
    compose,
    parse_axes,
    without_mirror,
)
from modelnet_tool.errors import DataError
from modelnet_tool.geometry.normalize import turn_axes
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.history import History
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.notes import Note
from modelnet_tool.recipe.step import Item, Step

_Y_UP_TO_Z_UP = "x,-z,y"


@dataclass(frozen=True)
class Turn(Step):
    """Turn a shape as --axes asks, and otherwise leave it as it lies. `axes` is that option."""

    axes: str | None

    def __call__(self, item: Item) -> Item:
        turn = asked_turn(item.shape.history, item.entry.suffix, self.axes)
        if turn is None:
            return item
        return item.with_shape(_stood_on_y(item.shape, turn))


@dataclass(frozen=True)
class StandOnY(Step):
    """Stand a shape on y, as --axes asks or else as its format says, if either does."""

    axes: str | None

    def __call__(self, item: Item) -> Item:
        _require_three_axes(item.shape)
        turn = upright_turn(item.shape.history, item.entry.suffix, self.axes)
        if turn is None:
            return item
        return item._replace(shape=_stood_on_y(item.shape, turn), upright_by=turn)


@dataclass(frozen=True)
class StandOnZ(Step):
    """Stand a shape on z, if it is known which way is up. Only --axes can mirror it."""

    axes: str | None

    def __call__(self, item: Item) -> Item:
        shape = item.shape
        _require_three_axes(shape)
        onto_y = asked_turn(shape.history, item.entry.suffix, self.axes)
        if onto_y is None and shape.history.axes:
            onto_y = without_mirror(shape.history.axes)
        if onto_y is None:
            return item
        turn = compose(onto_y, _Y_UP_TO_Z_UP)
        shape = _turned(_noting_if_laid_down(shape, onto_y), turn, Z_UP)
        return item._replace(shape=shape, upright_by=turn)


def upright_turn(history: History, suffix: str, axes: str | None) -> str | None:
    """The turn that stands a shape on y: by the option `axes`, else by its format, else None."""
    return asked_turn(history, suffix, axes) or history.axes


def asked_turn(history: History, suffix: str, axes: str | None) -> str | None:
    """The turn that --axes, whose value is `axes`, asks for a shape in a file of this suffix.

    None if it asks for none. A turn that an earlier command has made is not asked for again.
    """
    if not axes:
        return None
    turns = axes_by_suffix(axes)
    turn = turns.get("")
    # A turn for the format of a cloud's mesh applies too, but one for the cloud's suffix wins.
    for key in (history.origin, suffix[1:]):
        if key and key in turns:
            turn = turns[key]
    if history.axes and turn == compose(history.turned, history.axes):
        # An earlier command has given it this turn.
        return history.axes
    return turn


def _stood_on_y(shape: Mesh | Cloud, turn: str) -> Mesh | Cloud:
    _require_three_axes(shape)
    return _turned(_noting_if_laid_down(shape, turn), turn, UNTURNED)


def _turned(shape: Mesh | Cloud, turn: str, still_due: str) -> Mesh | Cloud:
    """The shape after a turn. `still_due` is the turn that would then stand it on y."""
    history = shape.history._replace(axes=still_due, turned=compose(shape.history.turned, turn))
    return turn_axes(shape, turn).updated(history=history)


def _noting_if_laid_down(shape: Mesh | Cloud, onto_y: str) -> Mesh | Cloud:
    """The shape, with a note if it has a known up axis and `onto_y` puts another one up."""
    known = shape.history.axes
    if known is None or known == onto_y or _up_axis(known) == _up_axis(onto_y):
        return shape
    return shape.noting({Note.LAID_DOWN: 1})


def _up_axis(turn: str) -> tuple[int, int]:
    """The source's axis that a turn makes y, and its sign."""
    columns, signs = parse_axes(turn)
    return columns[1], signs[1]


def _require_three_axes(shape: Mesh | Cloud) -> None:
    if isinstance(shape, Cloud) and shape.points.shape[1] != 3:
        raise DataError("its points lie in the plane, but x, y and z are needed")
