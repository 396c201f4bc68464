"""Make a call in another process, and bring back its result or its exception.

Pickle alone is not enough for exceptions. It loses their tracebacks, and fails on one that holds
an open file, whose class is local to a function, or whose `__init__` has arguments of its own.
"""

import pickle
import traceback
from collections.abc import Iterator
from typing import Any, NamedTuple


def answer(call: bytes) -> bytes:
    """In the worker: run a pickled `(function, *arguments)`, and give a reply for `result_of`."""
    try:
        function, *arguments = pickle.loads(call)
        return pickle.dumps(function(*arguments), pickle.HIGHEST_PROTOCOL)
    except BaseException as error:
        return pickle.dumps(_describe(error))


def result_of(reply: bytes) -> Any:
    """In the caller: return what the function returned, or raise what it raised."""
    result = pickle.loads(reply)
    if not isinstance(result, _Failure):
        return result
    error = _loaded(result.pickled)
    if error is None:
        error = _rebuilt(result)
    error.add_note(f"\nIn the worker:\n{result.traceback}")
    raise error


class _Failure(NamedTuple):
    """An exception, in a form that can always be pickled.

    pickled: the exception itself, if it comes through pickling unchanged.
    class_names: the full names of its class and of that class's bases, nearest first.
    args, attributes: each is pickled separately, so one that can't be pickled spoils no other.
    """

    pickled: bytes | None
    class_names: list[str]
    args: list[_Value]
    attributes: dict[str, _Value]
    traceback: str


class _Value(NamedTuple):
    """A value, with its `repr` to stand in where it can't be pickled or loaded."""

    pickled: bytes | None
    text: str

    def load(self) -> Any:
        return _loaded(self.pickled, otherwise=self.text)


def _describe(error: BaseException) -> _Failure:
    pickled = _pickled(error)
    copy = _loaded(pickled)
    # Unpickling calls `__init__` with the finished message, which may then be worded twice.
    if type(copy) is not type(error) or str(copy) != str(error):
        pickled = None
    class_names = [_full_name(kind) for kind in type(error).__mro__]
    args = [_Value(_pickled(value), repr(value)) for value in error.args]
    attributes = {name: _Value(_pickled(value), repr(value)) for name, value in vars(error).items()}
    text = "".join(traceback.format_exception(error))
    return _Failure(pickled, class_names, args, attributes, text)


def _rebuilt(failure: _Failure) -> BaseException:
    """The exception, made without its `__init__`, of the nearest class that this process has."""
    classes = list(_with_subclasses(BaseException))
    # A local class that was sent to a cluster is known there by its bare name.
    known = {f"{kind.__module__}.{kind.__name__}": kind for kind in classes}
    known |= {_full_name(kind): kind for kind in classes}
    kind = next(known[name] for name in failure.class_names if name in known)
    args = tuple(value.load() for value in failure.args)
    built_in = next(base for base in kind.__mro__ if base.__module__ == "builtins")
    error: BaseException = built_in.__new__(kind, *args)
    error.args = args
    for name, value in failure.attributes.items():
        vars(error)[name] = value.load()
    return error


def _with_subclasses(kind: type[BaseException]) -> Iterator[type[BaseException]]:
    """A class and all its subclasses. A redefined one, as in a notebook, follows the old one."""
    yield kind
    for subclass in type.__subclasses__(kind):
        yield from _with_subclasses(subclass)


def _full_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _pickled(value: object) -> bytes | None:
    # Pickling runs the object's own code, which may raise anything.
    try:
        return pickle.dumps(value)
    except Exception:
        return None


def _loaded(pickled: bytes | None, otherwise: object = None) -> Any:
    if pickled is None:
        return otherwise
    try:
        return pickle.loads(pickled)
    except Exception:
        return otherwise
