"""One line for each state."""

from mdmanifold.views.listing import Listing
from mdmanifold.workflow.analysis import Analysis
from mdmanifold.workflow.subjects.descriptions import Summary, in_words

_MOST_OBSERVABLES = 6
_SHARES = ("helix", "sheet")


def description_table(analysis: Analysis) -> Listing:
    found, given = analysis.descriptions, analysis.states.names or [""] * len(analysis.states)
    (spreads, unit), traits = found.spreads, found.traits
    shown = [each for each in found.observables if each.centres.any()][:_MOST_OBSERVABLES]
    rows = [
        [
            str(state + 1),
            f"{name}: {traits[state]}" if name else traits[state],
            *(_cell(each, state) for each in shown),
            *([] if spread is None else [in_words(spread, unit)]),
        ]
        for state, (name, spread) in enumerate(zip(given, spreads, strict=True))
    ]
    header = ["basin", "what marks it out", *(each.name for each in shown), "spread"][: len(rows[0])]
    title = "Each basin" + ", with means and standard deviations" * bool(shown)
    notes = [f"The spread is the median {'RMSD' if unit == 'nm' else 'distance'} from its typical frame."]
    notes = [f"The frames could not be read for more. {found.problem}"] if found.problem else notes
    return Listing(f"{title}:", header, rows, [" ".join([*notes, *analysis.subject.definitions])])


def _cell(summary: Summary, state: int) -> str:
    if summary.name in _SHARES and summary.centres.max() <= 1:
        return f"{summary.centres[state]:.0%}"
    return in_words(summary.centres[state], summary.unit, summary.widths[state])
