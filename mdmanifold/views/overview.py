"""The figure that goes with a new map: its states, on the layout and on the surface."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mdmanifold.views import landscape, overlays, style
from mdmanifold.workflow.analysis import Analysis


def figure(analysis: Analysis) -> Figure:
    subject, layout = analysis.map_subject, analysis.map_subject.record.layout
    if not subject.suspected_bias and (layout is None or len(subject.ensemble.systems) > 1):
        return landscape.figure(analysis, basins=True)
    with style.styled():
        whole, axes = style.new_figure(1 if layout is None else 2)
        if layout is not None:
            _draw_states(axes[0], analysis, layout, ("map1", "map2"))
        plot(analysis, axes[-1], basins=True)
    return whole


def plot(analysis: Analysis, ax: Axes, basins: bool = False) -> Axes:
    """The surface; or only the frames, where they look biased."""
    if not analysis.subject.suspected_bias:
        return landscape.plot(analysis, ax, basins)
    ensemble = analysis.subject.ensemble
    names = [coordinate.name for coordinate in ensemble.coordinates]
    _draw_states(ax, analysis, np.column_stack([ensemble.points, ensemble.origin.frame])[:, :2], (*names, "Frame")[:2])
    ax.set_title("These frames look biased, and give no free energy")
    return ax


def _draw_states(ax: Axes, analysis: Analysis, points: np.ndarray, names: tuple[str, ...]) -> None:
    rows = np.random.default_rng(0).permutation(overlays.rows_to_draw(len(points)))
    rows = np.append(rows, typical := analysis.typical_rows)
    colours = style.category_colours(len(typical))[analysis.states.labels[rows]]
    ax.scatter(*points[rows].T, c=colours, s=np.clip(20_000 / len(rows), 1.5, 20), linewidths=0, rasterized=True)
    ax.set(xlabel=names[0], ylabel=names[1])
    ax.autoscale_view()
    overlays.label_basins(ax, points[typical])
