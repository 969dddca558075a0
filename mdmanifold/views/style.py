"""The look that every figure shares."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, ListedColormap, to_rgba_array
from matplotlib.figure import Figure

from mdmanifold.errors import InputError

PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7B3294", "#8C510A", "#666666", "#B8B000")
"""For categories. The first six are Okabe and Ito's, which colour-blind readers can tell apart."""

ENERGY_COLOURS = ListedColormap(matplotlib.colormaps["YlGnBu_r"](np.linspace(0, 0.9, 256)))
"""Dark wells that fade outwards, stopping short of the white that means unsampled."""

APART_COLOURS = ListedColormap(matplotlib.colormaps["gray"](np.linspace(0.4, 0.93, 256)))
ERROR_COLOURS = ListedColormap(matplotlib.colormaps["BuPu"](np.linspace(0.1, 0.9, 256)))

ANGLE_COLOURS = ListedColormap(0.85 * matplotlib.colormaps["hsv"](np.linspace(0, 1, 256))[:, :3])
"""Cyclic, and nowhere near white."""

PANEL = (4.4, 3.5)
"""Inches."""

_SETTINGS: Any = {
    "font.size": 9,
    "axes.labelsize": 10,
    "axes.titlesize": 10,
    "axes.linewidth": 0.7,
    "axes.grid": False,
    "axes.formatter.limits": (-3, 5),
    "xtick.major.width": 0.7,
    "ytick.major.width": 0.7,
    "figure.constrained_layout.wspace": 0.05,
    "lines.linewidth": 1.4,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "text.usetex": False,
    "text.parse_math": True,
    "pdf.fonttype": 42,  # journals ask for text that can be edited
    "svg.fonttype": "none",
    "svg.hashsalt": "mdmanifold",
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw inside this. The caller's own settings come back afterwards."""
    with matplotlib.rc_context(_SETTINGS):
        yield
        interactive = matplotlib.is_interactive()
    matplotlib.interactive(interactive)  # a notebook's first figure switches this on, and later ones need it to appear


def colour(index: int) -> tuple[float, ...]:
    return tuple(category_colours(index + 1)[index])


def category_colours(count: int) -> np.ndarray:
    """(count, 3): the palette, then its paler and its darker shades."""
    base = to_rgba_array(PALETTE)[:, :3]
    return np.resize(np.vstack([base, 0.55 + 0.45 * base, 0.55 * base]), (count, 3))


def colour_map(given: Colormap | str | None) -> Colormap | None:
    if isinstance(given, str) and given not in matplotlib.colormaps:
        raise InputError(f"There is no colour map {given!r}. Name one of matplotlib's, such as viridis or magma_r.")
    return matplotlib.colormaps[given] if isinstance(given, str) else given


def plain(text: str) -> str:
    """A user's text, made safe from being read as mathematics. Bytes that are not UTF-8 cannot be drawn."""
    return text.encode(errors="replace").decode().replace("$", r"\$")


def new_figure(panels: int = 1, columns: int = 3, size: tuple[float, float] = PANEL) -> tuple[Figure, list[Axes]]:
    """A figure that pyplot knows nothing of, with `panels` axes of `size` inches in rows of at most `columns`."""
    columns = min(columns, panels)
    rows = -(-panels // columns)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(panels)]


@contextmanager
def drawing_on(ax: Axes | None) -> Iterator[Axes]:
    """The caller's axes, or else new ones from pyplot, so that a notebook or `plt.show()` displays them."""
    with styled():
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(figsize=PANEL, dpi=130, layout="constrained")[1]
        yield ax
