"""The parts of a fitted model, and the plain form in which they are saved.

A part is a frozen dataclass or a named tuple, whose fields are builtins, NumPy arrays and other
parts. It is saved as a dict under its class's name, so that a pickle names no private module and
code is free to move. Renaming a part or a field needs a migration.
"""

from typing import Any, TypeVar

_Class = TypeVar("_Class", bound=type)

_CLASSES: dict[str, Any] = {}


def part(cls: _Class) -> _Class:
    """Let instances of this class be saved in a fitted attribute."""
    if _CLASSES.setdefault(cls.__name__, cls).__module__ != cls.__module__:
        raise TypeError(f"Two parts are named {cls.__name__}.")
    _CLASSES[cls.__name__] = cls
    return cls


def plain_part(name: str, /, **fields: Any) -> dict[str, Any]:
    """Give the saved form of the part of this class name."""
    return {"__part__": name, **fields}


def to_plain(value: Any) -> Any:
    """Replace each part, alone or in a list, by its saved form."""
    if type(value) is list:
        return [to_plain(item) for item in value]
    name = type(value).__name__
    if _CLASSES.get(name) is not type(value):
        return value
    fields = {field: to_plain(getattr(value, field)) for field in value.__match_args__}
    return plain_part(name, **fields)


def from_plain(value: Any) -> Any:
    """Undo ``to_plain``."""
    if type(value) is list:
        return [from_plain(item) for item in value]
    if not (type(value) is dict and "__part__" in value):
        return value
    fields = {field: from_plain(item) for field, item in value.items() if field != "__part__"}
    return _CLASSES[value["__part__"]](**fields)
