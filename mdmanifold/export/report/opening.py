"""What the page opens with: warnings, the verdict, a card for each basin, and their network."""

from collections.abc import Sequence
from html import escape

from matplotlib.colors import to_hex

from mdmanifold.export.chemiscope import ShownFrames
from mdmanifold.export.report import pictures
from mdmanifold.export.report.finding import Finding, State
from mdmanifold.export.report.markup import element, paragraphs, section, text
from mdmanifold.views import style
from mdmanifold.words import counted

_MOST_CARDS = 30


def category_colours(count: int) -> list[list[str]]:
    """Each with a colour for text that can be read on it."""
    return [
        [to_hex(rgb), "#000" if rgb @ [0.3, 0.59, 0.11] > 0.55 else "#fff"] for rgb in style.category_colours(count)
    ]


def finding_section(finding: Finding, shown: ShownFrames, warnings: Sequence[str]) -> str:
    states, colours = finding.states, category_colours(len(finding.states))
    cards = [_card(basin, state, shown, *colours[basin]) for basin, state in enumerate(states[:_MOST_CARDS])]
    inches, arrows = (
        (4.6, 3.4) if len(states) < 9 else (5.2, 4.8),
        "The heavier an arrow, the more transitions were seen.",
    )
    networks = [
        element(
            "figure", pictures.plotted(plot, inches, "The network of the basins"), text("figcaption", arrows, "note")
        )
        for plot in finding.networks
    ]
    notes = [f"The other {len(states) - len(cards)} basins are in the tables below."] * (len(states) > len(cards))
    if any(state.numbers for state in states):
        notes.append(
            "± is one standard error, and brackets hold a 95% interval."
            + " A lifetime is the mean length of a stay." * finding.has_rates
        )
    if any(molecule["ligand"] for molecule in shown.molecules):
        notes.append("The ligand is magenta. Beside a residue is the share of the frames in which they are within 4 Å.")
    return section(
        "finding",
        f"The finding: {counted(len(states), 'basin')}",
        element("div", *map(_led, finding.verdict), kind=f"box {'good' if finding.converged else 'bad'}", id="verdict"),
        "".join(element("div", _led(f"Warning: {warning}"), kind="box warning") for warning in warnings),
        paragraphs(finding.notes),
        element("div", *cards, *networks, kind="cards"),
        paragraphs(notes, "note"),
    )


def _led(sentence: str) -> str:
    """With the words before its colon in bold."""
    head, colon, rest = sentence.partition(": ")
    return element("p", text("b", head + colon), escape(rest)) if colon else text("p", sentence)


def _card(basin: int, state: State, shown: ShownFrames, colour: str, ink: str) -> str:
    typical = shown.typical[basin]
    number = text("span", str(basin + 1), "number", style=f"background:{colour};color:{ink}")
    parts = [element("h3", number, escape(state.name))]
    for system, index in list(typical.items())[:1]:
        parts.append(element("a", pictures.portrait(shown, index, colour), href="#explore", data_frame=index))
        parts += [text("p", f"as in {system}", "note")] * (len(state.numbers) > 1 and bool(shown.molecules))
    parts += [text("p", "undersampled" + " in a system" * (len(state.numbers) > 1), "flag")] * state.undersampled
    for system, each in state.numbers.items():
        parts += [text("h4", system)] * (len(state.numbers) > 1)
        pairs = {"Population": each.population, "Lifetime": each.lifetime}
        rows = [element("div", text("dt", name), text("dd", value)) for name, value in pairs.items() if value]
        parts.append(element("dl", *rows) if rows else text("p", "never there", "note"))
    parts.append(paragraphs(state.details, "note"))
    return element("article", *parts, style=f"border-top-color:{colour}")
