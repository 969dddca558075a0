"""Figures of clusters: the frames in their colours, and the populations."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mdmanifold.views import landscape, overlays, style
from mdmanifold.workflow.cluster import ClusterAnalysis

_GREY = "0.85"
_CROWDED = 0.08
"""A centre this close to an earlier one, as a share of the plot, gets no number."""


def figure(analysis: ClusterAnalysis, errors: bool) -> Figure:
    with style.styled():
        whole, axes = style.new_figure(1 + errors)
        if errors:
            _draw_populations(analysis, axes[0])
            landscape.plot_convergence(analysis, axes[1])
        else:
            plot(analysis, axes[0])
    return whole


def plot(analysis: ClusterAnalysis, ax: Axes | None) -> Axes:
    """Small clusters are drawn over large ones. A single coordinate is drawn against the row."""
    ensemble, labels, listed = analysis.subject.ensemble, analysis.states.labels, analysis.listed
    names, points = [each.name for each in ensemble.coordinates], ensemble.points
    if len(names) == 1:
        names, points = ["Row", *names], np.column_stack([np.arange(len(points)), points])
    rows, colours = overlays.rows_to_draw(len(points)), style.category_colours(listed)
    size = float(np.clip(30_000 / len(rows), 2, 20)) ** 0.5
    with style.drawing_on(ax) as ax:
        for state in range(len(analysis.states)):
            own = points[rows[labels[rows] == state]]
            colour, name, level = (colours[state], str(state + 1), 2) if state < listed else (_GREY, "other", 1)
            label = name if state < len(style.PALETTE) or state == listed else None
            ax.plot(own[:, 0], own[:, 1], "o", c=colour, ms=size, mew=0, label=label, zorder=level, rasterized=True)
        ax.set(xlabel=style.plain(names[0]), ylabel=style.plain(names[1]))
        ax.legend(title="Cluster", loc="upper left", bbox_to_anchor=(1, 1), handletextpad=0, markerscale=5 / size)
        overlays.label_basins(ax, _uncrowded(points[analysis.typical_rows[:listed]], np.ptp(points, axis=0)))
    return ax


def _uncrowded(places: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """With NaN for each that is too close to an earlier one."""
    places = places.astype(float)
    for index, place in enumerate(places):
        if (np.abs(places[:index] - place) <= _CROWDED * extent).all(axis=1).any():
            place[:] = np.nan
    return places


def _draw_populations(analysis: ClusterAnalysis, ax: Axes) -> None:
    found, listed = analysis.sampling.pooled, analysis.listed
    numbers, shares = np.arange(1, listed + 1), 100 * found.shares
    ax.bar(numbers, shares[:listed], color=style.category_colours(listed))
    ax.vlines(numbers, *100 * found.intervals[:listed].T, color="0.15", linewidth=0.8)
    ax.set(xlabel="Cluster", ylabel="Population (%), with 95% interval", xlim=(0.3, listed + 0.7))
    ax.xaxis.set_major_locator(MaxNLocator(11, integer=True, min_n_ticks=1))
    if len(shares) > listed:
        ax.set_title(f"The {len(analysis.clustering.centres) - listed:,} others hold {shares[listed]:.3g}%")
