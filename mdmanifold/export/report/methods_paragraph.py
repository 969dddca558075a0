"""The methods paragraph of a report: what was done, with the settings as used, and the literature to cite."""

from mdmanifold.embedding.registry import METHODS, as_used
from mdmanifold.record import Record
from mdmanifold.units import BOLTZMANN, KJ_PER_MOL
from mdmanifold.version import __version__
from mdmanifold.words import counted, with_numbered_references
from mdmanifold.workflow.analysis import Analysis


def methods_paragraph(analysis: Analysis) -> tuple[str, list[str]]:
    """The text, and the references that it cites by their numbers from 1."""
    record = analysis.map_subject.record
    text, references = with_numbered_references(" ".join([_map(record), *_weights(analysis), _landscape(analysis)]))
    return f"{_input(record)} {text}", references


def _input(record: Record) -> str:
    settings = record.settings
    runs = len(record.origin.run_spans())
    choices = {
        "without the first {:,} frames of each file": settings.get("skip") or None,
        "from {:g} ps": settings.get("begin"),
        "up to {:g} ps": settings.get("end"),
        "taking one frame in {:,}": None if settings.get("stride", 1) == 1 else settings["stride"],
    }
    chosen = ", ".join(words.format(value) for words, value in choices.items() if value is not None)
    described = METHODS[record.model.method].features(as_used(record)) or record.recipe.describe()
    selection = f", selected by {settings['select']}" if settings.get("select") else ""
    return (
        f"We analysed {len(record.cv):,} frames from {'one run' if runs == 1 else f'{runs:,} runs'}"
        f"{f' ({chosen})' if chosen else ''} with mdmanifold {__version__}. "
        f"Frames were described by {described}{selection}."
    )


def _map(record: Record) -> str:
    how, count = METHODS[record.model.method].text(as_used(record)), counted(record.cv.shape[1], "coordinate")
    if record.is_projected:
        return f"They were placed on {count} that had been obtained from other frames by {how}."
    landmarks = record.quality.get("landmarks", 0)
    fitted = f" The map was fitted on {landmarks:,} landmark frames, and every frame was then placed on it."
    return f"They were reduced to {count} by {how}.{fitted if landmarks else ''}"


def _weights(analysis: Analysis) -> list[str]:
    ensemble = analysis.ensemble
    if ensemble.flows:
        return ["The runs had a net flow, so frames were weighted by the stationary distribution of a Markov model."]
    if ensemble.given is None:
        return []
    return [
        f"Frames were weighted {ensemble.given.method}; the effective sample size is {ensemble.effective_size:,.0f}."
    ]


def _landscape(analysis: Analysis) -> str:
    unit, blocks = analysis.subject.unit, sum(len(each.pieces) for each in analysis.sampling.blocks)
    kelvin = f" at {unit.per_kt * KJ_PER_MOL[unit.name] / BOLTZMANN:.4g} K" if unit.name in KJ_PER_MOL else ""
    estimate = "an adaptive kernel density estimate" if analysis.grid.smoothed else "a histogram"
    return (
        f"The free energy, -kT ln p{kelvin}, was computed from {estimate} of all frames on "
        f"{' and '.join(analysis.grid.names)}. {analysis.states.method} Populations are the summed weights of the "
        f"frames. Standard errors come from a Bayesian bootstrap over {blocks:,} blocks of frames, and include the "
        "uncertainty of the boundaries."
    )
