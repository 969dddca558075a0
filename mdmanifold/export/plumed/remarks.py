"""What a user must know about a PLUMED input: its formulas, how far they can be trusted, and what a bias costs."""

from mdmanifold.export.plumed.formulas import Coordinate
from mdmanifold.export.plumed.metadynamics import BiasAxis
from mdmanifold.export.plumed.script import INPUT
from mdmanifold.export.plumed.sparse import SparseFormula
from mdmanifold.words import counted

_METAD = 4.0  # microseconds a step for PLUMED itself, the hills and the walls


def formula(coordinate: Coordinate) -> str:
    name, sparse, full = coordinate.name, coordinate.sparse, coordinate.full
    if full and sparse:
        stand_in = f"{coordinate.pushed}, {_sum(sparse)}, follows it with an error of {sparse.error.worst:.2f}"
        return f"{name} is computed {full.how}. {stand_in}{' after a rising curve' * bool(sparse.curve)}."
    if full:
        return f"{name} is computed {full.how}."
    assert sparse is not None
    return f"{name} is {f'a rising curve of {coordinate.pushed}, ' * bool(sparse.curve)}{_sum(sparse)}."


def accuracy(coordinates: list[Coordinate]) -> str:
    return (
        "RMS error against the stored coordinates, as a share of their standard deviation: "
        f"{_errors(coordinates, 'stored', 3)}. On stretches that were not fitted: {_errors(coordinates, 'held_out', 3)}."
    )


def beyond_the_frames(coordinates: list[Coordinate]) -> str:
    return (
        "That holds only for structures like the map's frames, and a biased run goes elsewhere. There the error is not "
        f"known. On blends of two frames it is {_errors(coordinates, 'between', 2)}, and a run may show more. "
        "Free energies do not suffer, if they are reweighted by the bias that PLUMED prints."
    )


def bias(pushed: list[Coordinate], axes: list[BiasAxis], knows_temperature: bool) -> list[str]:
    cost = _METAD + sum(formula.microseconds for each in pushed if (formula := each.sparse or each.full))
    labels = " and ".join(axis.label for axis in axes)
    remarks = [
        f"For metadynamics along {labels}, uncomment the block at the end of {INPUT}. It adds roughly "
        f"{float(f'{cost:.1g}'):,.0f} microseconds to each step on one core; all else is computed only when printed."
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


def _errors(coordinates: list[Coordinate], kind: str, digits: int) -> str:
    return ", ".join(f"{getattr(each.error, kind)[0]:.{digits}f} for {each.name}" for each in coordinates)


def _sum(sparse: SparseFormula) -> str:
    return f"a sum over {counted(len(sparse.terms), 'term')} ({', '.join(term.name for term, _ in sparse.terms)})"
