"""The language in which users define states: comparisons of named quantities with numbers.

    condition  = all ("or" all)*
    all        = term ("and" term)*
    term       = "not" term | "(" condition ")" | comparison
    comparison = name sign number | number sign name | number sign name sign number

A number may have a unit. A name may hold spaces, and is put in quotes if it holds brackets, signs or those words.
"""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from math import isclose, pi
from typing import NoReturn, Protocol, TypeAlias

import numpy as np

from mdmanifold.errors import InputError

_SIGNS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_MIRRORED = str.maketrans("<>", "><")
_SPELLINGS = str.maketrans({"\N{MINUS SIGN}": "-", "≤": "<=", "≥": ">=", "≠": "!="})
_WORDS = {"&": "and", "&&": "and", "|": "or", "||": "or"}
_TOKEN = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|([<>!=]=|&&|\|\||[<>()&|])|([^\s<>()&|=!"]+))""")
_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?) ?(.*)", re.ASCII | re.IGNORECASE)
_UNITS = {
    **dict.fromkeys(["nm"], ("length", 1.0)),
    **dict.fromkeys(["a", "å", "angstrom"], ("length", 0.1)),
    **dict.fromkeys(["deg", "degree", "degrees", "°"], ("angle", 1.0)),
    **dict.fromkeys(["rad", "radians"], ("angle", 180 / pi)),
    **{unit: ("time", 1e3**power) for power, unit in enumerate(["ps", "ns", "us"])},
    "%": ("", 0.01),
}
_DEEPEST = 50


class Quantity(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def values(self) -> np.ndarray: ...
    @property
    def unit(self) -> str: ...
    @property
    def period(self) -> float: ...


Quantities: TypeAlias = Mapping[str, Quantity]
"""By the names that a condition uses."""


@dataclass(frozen=True)
class Bound:
    """That a quantity is `sign` a number."""

    sign: str
    number: float
    unit: str = ""

    def value_for(self, quantity: Quantity) -> float:
        """In the quantity's own unit."""
        own = unit_of(quantity)
        if not self.unit:
            if own == "rad" and abs(self.number) > 1.01 * 2 * pi:
                raise InputError(
                    f"{quantity.name} is in radians, and is compared with {self.number:g}. For degrees, write "
                    f"'{self.number:g} deg', and likewise for its other limits."
                )
            return self.number
        (kind, size), (own_kind, own_size) = _UNITS[self.unit], _UNITS.get(own.casefold(), ("", 1.0))
        if kind != own_kind:
            has = f"is in {own}" if own else "has no stated unit"
            raise InputError(f"{quantity.name} {has}, so it cannot be compared with a number in {self.unit}.")
        return self.number * size / own_size


@dataclass(frozen=True)
class Comparison:
    """With two bounds, the lower is first. On an angle they go upwards from that one, across the cut if need be."""

    name: str
    bounds: tuple[Bound, ...]

    def names(self) -> list[str]:
        return [self.name]

    def holds(self, quantities: Quantities) -> np.ndarray:
        quantity = quantities[self.name]
        values, limits = quantity.values, [bound.value_for(quantity) for bound in self.bounds]
        if len(limits) == 2 and (period := quantity.period):
            width = limits[1] - limits[0]
            if width >= period:
                return np.ones(len(values), bool)
            values, limits = (values - limits[0]) % period, [0, width % period]
        return reduce(operator.and_, (_SIGNS[b.sign](values, at) for b, at in zip(self.bounds, limits, strict=True)))

    def text(self, quantities: Quantities) -> str:
        quantity = quantities[self.name]
        unit = {"degrees": "°", "": ""}.get(own := unit_of(quantity), f" {own}")
        *lower, (sign, last) = [(bound.sign, f"{bound.value_for(quantity):.6g}{unit}") for bound in self.bounds]
        return "".join(f"{at} {own.translate(_MIRRORED)} " for own, at in lower) + f"{quantity.name} {sign} {last}"


@dataclass(frozen=True)
class Combination:
    word: str
    """"and", "or", or "not" with one part."""
    parts: tuple["Condition", ...]

    def names(self) -> list[str]:
        return list(dict.fromkeys(name for part in self.parts for name in part.names()))

    def holds(self, quantities: Quantities) -> np.ndarray:
        each = [part.holds(quantities) for part in self.parts]
        return ~each[0] if self.word == "not" else reduce(operator.and_ if self.word == "and" else operator.or_, each)

    def text(self, quantities: Quantities) -> str:
        texts = [
            part.text(quantities) if isinstance(part, Comparison) else f"({part.text(quantities)})"
            for part in self.parts
        ]
        return f"not {texts[0]}" if self.word == "not" else f" {self.word} ".join(texts)


Condition: TypeAlias = Comparison | Combination


def unit_of(quantity: Quantity) -> str:
    """A table's column shows its unit by its period, or in brackets."""
    if (stated := re.search(r"[(\[](.*)[)\]]$", quantity.name)) and stated[1].casefold() in _UNITS.keys() - {"a", "%"}:
        return stated[1]
    by_period = (
        unit for unit, turn in (("rad", 2 * pi), ("degrees", 360)) if isclose(quantity.period, turn, rel_tol=1e-3)
    )
    return quantity.unit or next(by_period, "")


def parse(text: str) -> Condition:
    """
    >>> parse("phi ALA2 < 0 or not 5 A < rg < 1.3").names()
    ['phi ALA2', 'rg']
    """
    return _Parser(text).whole()


class _Parser:
    """A token is a kind and its text. The kinds are "name", "number", "sign", a bracket, a word, or "" at the end."""

    def __init__(self, text: str) -> None:
        self._text, self._depth = text, 0
        self._tokens = [("", ""), *reversed(self._split(text.translate(_SPELLINGS).rstrip()))]

    def whole(self) -> Condition:
        condition = self._any()
        self._take("", "'and' or 'or'")
        return condition

    def _split(self, text: str) -> list[tuple[str, str]]:
        tokens, place = list[tuple[str, str]](), 0
        while place < len(text):
            if not (found := _TOKEN.match(text, place)):
                rest = text[place:].strip()
                self._fail("a quote is not closed" if rest[0] == '"' else f"{rest[0]!r} is no comparison")
            place, piece = found.end(), found[found.lastindex or 0]
            word = _WORDS.get(piece, piece.casefold())
            if found[3] is None and found[4] is None:
                tokens.append(("name", piece))
            elif word in ("and", "or", "not", "(", ")"):
                tokens.append((word, piece))
            elif piece in _SIGNS:
                tokens.append(("sign", piece))
            elif tokens and tokens[-1][0] == "bare":
                tokens[-1] = "bare", f"{tokens[-1][1]} {piece}"
            else:
                tokens.append(("bare", piece))
        return [(("number" if _number(piece) else "name") if kind == "bare" else kind, piece) for kind, piece in tokens]

    def _any(self) -> Condition:
        return self._joined("or", lambda: self._joined("and", self._term))

    def _joined(self, word: str, part: Callable[[], Condition]) -> Condition:
        parts = [part()]
        while self._skip(word):
            parts.append(part())
        return Combination(word, tuple(parts)) if len(parts) > 1 else parts[0]

    def _term(self) -> Condition:
        self._depth += 1
        if self._depth > _DEEPEST:
            self._fail(f"it is nested more than {_DEEPEST} deep")
        if self._skip("not"):
            term: Condition = Combination("not", (self._term(),))
        elif self._skip("("):
            term = self._any()
            self._take(")", "')'")
        else:
            term = self._comparison()
        self._depth -= 1
        return term

    def _comparison(self) -> Comparison:
        bounds = []
        if self._tokens[-1][0] == "number":
            number = self._number()
            bounds.append(Bound(self._take("sign", "< or >").translate(_MIRRORED), *number))
        name = self._take("name", "a name")
        if not bounds or self._tokens[-1][0] == "sign":
            bounds.append(Bound(self._take("sign", f"< or > after {name!r}"), *self._number()))
        if len(bounds) == 2 and {bound.sign[0] for bound in bounds} != {"<", ">"}:
            self._fail(f"the two signs around {name!r} must point the same way")
        return Comparison(name, tuple(sorted(bounds, key=lambda bound: bound.sign[0] != ">")))

    def _number(self) -> tuple[float, str]:
        number = _number(self._take("number", "a number, in nm, A, deg, rad, ps, ns, us, % or without a unit,"))
        assert number is not None
        return number

    def _skip(self, kind: str) -> bool:
        return self._tokens[-1][0] == kind and bool(self._tokens.pop())

    def _take(self, kind: str, expected: str) -> str:
        found, piece = self._tokens.pop()
        if found != kind:
            self._fail(f"{expected} is expected {f'in place of {piece!r}' if found else 'at its end'}")
        return piece

    def _fail(self, problem: str) -> NoReturn:
        raise InputError(
            f"Cannot understand the condition {self._text!r}: {problem}. Compare names with numbers, as in "
            "'phi < 0 and -120 < psi < 50'. Put a name in quotes if it holds brackets."
        )


def _number(text: str) -> tuple[float, str] | None:
    found = _NUMBER.fullmatch(text)
    unit = found[2].casefold() if found else ""
    return (float(found[1]), unit) if found and (not unit or unit in _UNITS) else None
