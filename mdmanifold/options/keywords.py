"""A job's options, as the command line gives them or from Python's keywords."""

import difflib
import os
from dataclasses import fields
from numbers import Integral, Real
from typing import Any, TypeVar

Kind = TypeVar("Kind")


class Options:
    """One object of each kind: `options[EnergyOptions]`. A kind that was not given has its defaults."""

    def __init__(self, *given: Any) -> None:
        self._given = {type(each): each for each in given if each is not None}

    @classmethod
    def from_keywords(cls, keywords: dict[str, Any], *kinds: type) -> "Options":
        known = [name for kind in kinds for name in _names(kind)]
        for name in keywords.keys() - known:
            close = difflib.get_close_matches(name, known, n=1)
            raise TypeError(f"Unknown option {name!r}." + "".join(f" Did you mean {guess!r}?" for guess in close))
        return cls(*(kind(**{name: keywords[name] for name in _names(kind) if name in keywords}) for kind in kinds))

    def __getitem__(self, kind: type[Kind]) -> Kind:
        return self._given.get(kind) or kind()

    def replaced(self, *given: Any) -> "Options":
        return Options(*self._given.values(), *given)

    def settings(self, *kinds: type) -> dict[str, Any]:
        """As JSON values. An object in memory leaves only the name of its type."""
        return {name: _plain(getattr(self[kind], name)) for kind in kinds for name in _names(kind)}


def from_settings(kind: type[Kind], settings: dict[str, Any]) -> Kind:
    """The options of this kind that a saved job had."""
    return kind(**{name: settings[name] for name in _names(kind) if name in settings})


def _names(kind: type) -> list[str]:
    return [field.name for field in fields(kind)]


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, list | tuple) and (len(value) <= 1000 or not isinstance(value[0], Real)):
        return [_plain(item) for item in value]
    return f"<{type(value).__name__}>"
