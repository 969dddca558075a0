"""What a user must know about a PLUMED input: its formulas, how far they can be trusted, and what a bias costs."""

from mdmanifold.export.plumed.formulas import Coordinate
from mdmanifold.export.plumed.metadynamics import BiasAxis
from mdmanifold.export.plumed.script import INPUT
from mdmanifold.export.plumed.sparse import SparseFormula
from mdmanifold.words import listed

_METAD = 5.0  # microseconds a step for PLUMED itself, the hills and the walls


def formula(coordinate: Coordinate) -> str:
    name, sparse, full = coordinate.name, coordinate.sparse, coordinate.full
    if full:
        computed = f"{name} is computed {full.how}, in roughly {_rounded(full.microseconds)} microseconds."
        if not sparse:
            return computed
        follows = f"{'a rising curve of it' if sparse.curve else 'it'} follows {name} to {sparse.error.worst:.2f}"
        return f"{computed} Its cheap stand-in {coordinate.pushed} is {_sum(sparse)}; {follows}."
    assert sparse is not None
    return f"{name} is {f'a rising curve of {coordinate.pushed}, ' * bool(sparse.curve)}{_sum(sparse)}."


def accuracy(coordinates: list[Coordinate]) -> str:
    return (
        "RMS error against the stored coordinates, as a share of their standard deviation: "
        f"{_errors(coordinates, 'stored', 3)}. "
        f"On stretches that were not fitted: {_errors(coordinates, 'held_out', 3)}."
    )


def beyond_the_frames(coordinates: list[Coordinate]) -> str:
    return (
        "That holds only for structures like the map's frames. A biased run goes elsewhere, where the error is not "
        f"known. On blends of two frames it is {_errors(coordinates, 'between', 2)}, and a run can show more. "
        "Free energies that are reweighted by the printed bias do not depend on it."
    )


def bias(pushed: list[Coordinate], axes: list[BiasAxis], knows_temperature: bool) -> list[str]:
    cost = _METAD + sum(formula.microseconds for each in pushed if (formula := each.sparse or each.full))
    remarks = [
        f"For metadynamics along {' and '.join(axis.label for axis in axes)}, uncomment the METAD block in {INPUT}. "
        f"It costs roughly {_rounded(cost)} microseconds a step, on one core."
    ]
    if not knows_temperature:
        remarks.append("No --temperature was given, so METAD takes it from the MD engine. If that fails, add TEMP.")
    for axis in axes:
        if gap := axis.gap():
            remarks.append(
                f"No frame has {axis.label} between {gap[0]:.3g} and {gap[1]:.3g}. The formula tells the two sides "
                "apart, but the frames cannot show that it follows the way across. Check that the biased run crosses "
                "many times, in both directions."
            )
    return remarks


def _rounded(microseconds: float) -> str:
    return f"{float(f'{microseconds:.1g}'):,g}"


def _errors(coordinates: list[Coordinate], kind: str, digits: int) -> str:
    return ", ".join(f"{getattr(each.error, kind)[0]:.{digits}f} for {each.name}" for each in coordinates)


def _sum(sparse: SparseFormula) -> str:
    return f"a sparse formula in {listed([term.name for term, _ in sparse.terms], 4)}"
