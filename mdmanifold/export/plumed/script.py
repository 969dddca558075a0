"""The text of a PLUMED input that computes a map's coordinates, for PLUMED 2.9 and later, in its default units."""

import textwrap
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from mdmanifold.export.plumed.sparse import Curve, SparseFormula
from mdmanifold.export.plumed.walk import WalkFormula
from mdmanifold.export.text import is_marked, mark, opening
from mdmanifold.frames.features.measure import Measure
from mdmanifold.parallel import spans

INPUT = "plumed.dat"
STRUCTURES = "map_*.pdb"
_KERNELS_PER_ACTION = 16  # every action costs time at each step, even if idle, and so does a long formula at the start
_TITLE = "TITLE     Exported by mdmanifold\n"
_ABOUT_THE_BLOCK = (
    "For well-tempered metadynamics, uncomment the next five lines. The last ends the input, so that the run pays for "
    "nothing below it."
)

Values = dict[int, np.ndarray]
"""By column of the map: the value of each reference frame."""


def as_in_pdb(xyz: np.ndarray) -> np.ndarray:
    """Coordinates in nm, rounded as a PDB file rounds them."""
    return np.round(xyz.astype(np.float64), 4)


class PlumedInput:
    """Actions are added in the order in which PLUMED runs them. Atom indices count from 0 in the full system."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._structures: dict[str, str] = {}
        self._terms: dict[str, str] = {}

    def make_whole(self, paths: Sequence[np.ndarray]) -> None:
        """Each atom of a path goes to the image nearest the atom before it."""
        self._section("Rejoin the atoms across the periodic box.")
        entities = (f"  ENTITY{number}={_atoms(path)}" for number, path in enumerate(paths))
        self._lines += ["WHOLEMOLECULES ...", *entities, "..."]

    def sparse_sum(self, label: str, formula: SparseFormula, has_box: bool) -> None:
        """A torsion's atoms are neighbours, so their nearest images serve, and they need not be made whole."""
        self._section(f"{label}: a sum over a few torsions and distances.")
        arguments, function = [], f"{formula.offset:.8g}"
        for number, (term, factors) in enumerate(formula.terms, 1):
            action = f"{'TORSION' if term.turns else 'DISTANCE'} ATOMS={_atoms(term.atoms)}"
            action += "" if term.turns and has_box else " NOPBC"
            if action not in self._terms:
                self._terms[action] = self._add(f"m{len(self._terms) + 1}", f"{action}  # {_plain(term.name)}")
            arguments.append(self._terms[action])
            if term.turns:
                angle = f"x{number}" if term.turns == 1 else f"{term.turns}*x{number}"
                function += f"+{np.hypot(*factors):.8g}*cos({angle}{-np.arctan2(*factors[::-1]):+.8g})"
            else:
                function += f"{factors[0]:+.8g}*x{number}"
        self._lines.append(f"{label}: {_function(arguments, function)}")

    def curve(self, label: str, argument: str, curve: Curve) -> None:
        steps = zip(curve.heights, curve.knots, strict=True)
        function = "".join(f"+{height:.8g}*tanh((x{-knot:+.8g})/{curve.width:.8g})" for height, knot in steps)
        self._lines.append(f"{label}: CUSTOM ARG={argument} FUNC={curve.offset:.8g}{function} PERIODIC=NO")

    def features(self, measure: Measure, atoms: np.ndarray) -> list[str]:
        """The labels of the features: an angle gives its cosine and, after all the cosines, its sine."""
        self._section("Features that the map was made from.")
        if measure.kind in ("rmsd", "xyz"):
            self._structures["map_template.pdb"] = _TITLE + _pdb_model(atoms[measure.fit], measure.reference)
            self._lines.append("FIT_TO_TEMPLATE REFERENCE=map_template.pdb TYPE=OPTIMAL NOPBC")
            positions = [self._add(f"p{a + 1}", f"POSITION ATOM={a + 1} NOPBC") for a in atoms[measure.measured]]
            return [f"{position}.{axis}" for position in positions for axis in "xyz"]
        action = "TORSION" if measure.kind == "torsions" else "DISTANCE"
        plain = [
            self._add(f"{action[0].lower()}{number}", f"{action} ATOMS={_atoms(group)} NOPBC")
            for number, group in enumerate(atoms[measure.tuples], 1)
        ]
        if measure.kind == "contacts":
            switch = f"1/(1+(x/{measure.contact_distance:.10g})^6)"
            return [self._custom(f"q{number}", [label], switch) for number, label in enumerate(plain, 1)]
        if measure.kind == "distances":
            return plain
        return [
            self._custom(f"{function}{number}", [label], f"{function}({round(2 * np.pi / period)}*x)")
            for function in ("cos", "sin")
            for number, (label, period) in enumerate(zip(plain, measure.periods, strict=True), 1)
        ]

    def logarithms(self, features: list[str]) -> list[str]:
        return [self._custom(f"log{number}", [label], "log(x)") for number, label in enumerate(features, 1)]

    def linear(self, column: int, features: list[str], slopes: np.ndarray, constant: float) -> None:
        self._section(f"cv{column + 1} is linear in the features.")
        total = self._sum(f"sum{column + 1}", features, slopes)
        self._lines.append(f"cv{column + 1}: CUSTOM ARG={total} FUNC=x+({constant:.12g}) PERIODIC=NO")

    def project(self, features: list[str], axes: np.ndarray) -> list[str]:
        self._section("A few linear combinations of them.")
        return [self._sum(f"pc{number}", features, axis) for number, axis in enumerate(axes.T, 1)]

    def walk(self, points: list[str], formula: WalkFormula, columns: list[int]) -> None:
        squares, count = self._squared_distances(points, formula.landmarks), formula.neighbours
        self._section("The local scale is the RMS distance to the nearest few.")
        ranked = self._add("sorted", f"SORT ARG={','.join(squares)}")
        nearest = self._sum("nearest", [f"{ranked}.{rank}" for rank in range(1, count + 1)])
        scale = self._custom("scale", [nearest], f"sqrt(x/{count}+1e-12)")

        def kernel_sum(name: str, factors: np.ndarray) -> str:
            parts = []
            for number, part in enumerate(spans(len(squares), _KERNELS_PER_ACTION), 1):
                terms = enumerate(zip(factors[part], formula.spacing[part], strict=True), 2)
                function = "0" + "".join(f"{factor:+.9g}*exp(-x{n}/({own:.9g}*x1))" for n, (factor, own) in terms)
                parts.append(self._add(f"{name}_{number}", _function([scale, *squares[part]], function)))
            return self._sum(name, parts)

        self._section("The coordinates are weighted means of the landmarks' values, plus a linear part.")
        total = kernel_sum("total", np.ones(len(squares)))
        for column in columns:
            weighted = kernel_sum(f"sum{column + 1}", formula.values[:, column])
            linear = self._sum(f"linear{column + 1}", points, formula.slopes[:, column])
            self._lines.append(f"cv{column + 1}: {_function([weighted, total, linear], 'x1/x2+x3')}")

    def kernels(self, features: list[str], references: np.ndarray, lambdas: np.ndarray, values: Values) -> None:
        squares = enumerate(zip(self._squared_distances(features, references), lambdas, strict=True), 1)
        weights = [self._custom(f"w{n}", [square], f"exp(-{steepness:.12g}*x)") for n, (square, steepness) in squares]
        self._divide({n: self._sum(f"sum{n + 1}", weights, each) for n, each in values.items()}, weights)

    def property_maps(self, atoms: np.ndarray, references: np.ndarray, lambdas: np.ndarray, values: Values) -> None:
        """One PROPERTYMAP for each lambda. Its zzz gives back its summed weight, by which the maps are merged."""
        self._section("Reference frames, in groups of equal lambda.")
        names, table = [f"cv{column + 1}" for column in values], np.column_stack(list(values.values()))
        weights, terms = [], []
        for number, steepness in enumerate(np.unique(lambdas), 1):
            file, members = STRUCTURES.replace("*", f"references_{number}"), lambdas == steepness
            self._structures[file] = _TITLE + "".join(
                f"REMARK {' '.join(f'{name}={value:.12g}' for name, value in zip(names, own, strict=True))}\n"
                + _pdb_model(atoms, xyz - xyz.mean(axis=0))
                for xyz, own in zip(references[members], table[members], strict=True)
            )
            action = f"PROPERTYMAP REFERENCE={file} PROPERTY={','.join(names)} LAMBDA={steepness:.12g} NOPBC"
            group = self._add(f"g{number}", action)
            weights.append(self._custom(f"w{number}", [f"{group}.zzz"], f"exp(-{steepness:.12g}*x)"))
            terms.append([self._custom(f"g{number}_{n}", [weights[-1], f"{group}.{n}"], "x*y") for n in names])
        self._divide({n: self._sum(f"sum{n + 1}", each) for n, *each in zip(values, *terms, strict=True)}, weights)

    def commented_bias(self, actions: Sequence[str]) -> None:
        self._lines += ["", *_comment(_ABOUT_THE_BLOCK), "", *(f"# {action}" for action in actions)]

    def files(self, names: list[str], remarks: Sequence[str]) -> dict[str, str]:
        """Each file's name and content."""
        header = [line for remark in remarks for line in _comment(remark)]
        footer = [
            "",
            "# For a bias of your own, add it here, and raise STRIDE.",
            f"PRINT ARG={','.join(names)} STRIDE=1 FILE=COLVAR FMT=%.8g",
        ]
        body = "\n".join([*header, *self._lines, *footer, ""])
        return self._structures | {INPUT: f"{_first_line(body.encode(errors='replace'))}\n{body}"}

    def _squared_distances(self, features: list[str], references: np.ndarray) -> list[str]:
        self._section("The squared distance to each reference.")
        action = f"COMBINE ARG={','.join(features)} POWERS={','.join('2' * len(features))} PERIODIC=NO"
        return [self._add(f"r{n}", f"{action} PARAMETERS={_numbers(point)}") for n, point in enumerate(references, 1)]

    def _divide(self, sums: dict[int, str], weights: list[str]) -> None:
        total = self._sum("total", weights)
        self._section("The coordinates are weighted means of the references' values.")
        self._lines += [f"cv{n + 1}: CUSTOM ARG={each},{total} FUNC=x/y PERIODIC=NO" for n, each in sums.items()]

    def _section(self, comment: str) -> None:
        self._lines += ["", f"# {comment}"]

    def _add(self, name: str, action: str) -> str:
        self._lines.append(f"map_{name}: {action}")
        return f"map_{name}"

    def _custom(self, name: str, arguments: list[str], function: str) -> str:
        return self._add(name, f"CUSTOM ARG={','.join(arguments)} FUNC={function} PERIODIC=NO")

    def _sum(self, name: str, arguments: Sequence[str], coefficients: np.ndarray | None = None) -> str:
        factors = "" if coefficients is None else f" COEFFICIENTS={_numbers(coefficients)}"
        return self._add(name, f"COMBINE ARG={','.join(arguments)}{factors} PERIODIC=NO")


def is_our_plumed_file(path: Path) -> bool:
    """An input that has been edited, as to add a bias, is the user's and no longer ours."""
    if path.name != INPUT:
        return path.match(STRUCTURES) and opening(path).startswith(_TITLE)
    if not is_marked("plumed", path):
        return False
    first, _, body = path.read_bytes().partition(b"\n")
    return first == _first_line(body).encode()


def _function(arguments: list[str], function: str) -> str:
    """The action for a function of x1, x2 and so on."""
    variables = ",".join(f"x{number}" for number in range(1, len(arguments) + 1))
    return f"CUSTOM ARG={','.join(arguments)} VAR={variables} FUNC={function} PERIODIC=NO"


def _plain(text: str) -> str:
    """On one line, so that no name in a comment can become an action."""
    return " ".join(text.split())


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(_plain(text), 110)]


def _first_line(body: bytes) -> str:
    return f"{mark('plumed')} Checksum {zlib.crc32(body):08x}."


def _atoms(indices: Iterable[int]) -> str:
    return ",".join(str(index + 1) for index in indices)


def _numbers(values: Iterable[float]) -> str:
    return ",".join(f"{value:.12g}" for value in values)


def _pdb_model(atoms: np.ndarray, xyz: np.ndarray) -> str:
    """PLUMED reads only the number, the position, and the two weights for fitting and for measuring."""
    lines = (
        f"ATOM  {_serial(atom + 1):>5}  X   MAP     1    {x:8.3f}{y:8.3f}{z:8.3f}  1.00  1.00\n"
        for atom, (x, y, z) in zip(atoms.tolist(), (10 * xyz).tolist(), strict=True)
    )
    return "".join(lines) + "END\n"


def _serial(number: int) -> str:
    """Hybrid-36, in which PLUMED reads atom numbers of more than five digits.

    >>> _serial(99_999), _serial(100_000)
    ('99999', 'A0000')
    """
    return str(number) if number < 100_000 else np.base_repr(number - 100_000 + 10 * 36**4, 36)
