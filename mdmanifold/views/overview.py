"""The figure that goes with a new map: its states, on the layout and on the surface."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mdmanifold.views import landscape, overlays, style
from mdmanifold.workflow.analysis import Analysis

_FEW = 100  # frames


def figure(analysis: Analysis) -> Figure:
    subject, layout = analysis.map_subject, analysis.map_subject.record.layout
    if not subject.suspected_bias and len(subject.ensemble.systems) > 1:
        return landscape.figure(analysis, basins=True)
    with style.styled():
        whole, axes = style.new_figure(1 if subject.suspected_bias else 2)
        plot(analysis, axes[-1], basins=True)
        if not subject.suspected_bias:
            _draw_states(axes[0], analysis, layout)
            landscape.add_caption(whole)
    return whole


def plot(analysis: Analysis, ax: Axes, basins: bool = False) -> Axes:
    """The surface; or only the frames, where they look biased."""
    if not analysis.subject.suspected_bias:
        return landscape.plot(analysis, ax, basins)
    _draw_states(ax, analysis, None)
    ax.set_title("These frames look biased, and give no free energy")
    return ax


def _draw_states(ax: Axes, analysis: Analysis, layout: np.ndarray | None) -> None:
    """The frames in their basins' colours: on the layout, or else on the surface's coordinates."""
    ensemble, labels = analysis.subject.ensemble, analysis.states.labels
    points, names = layout, ["map1", "map2"]
    if points is None:
        points = np.column_stack([ensemble.points, ensemble.origin.frame])[:, :2]
        names = [*(coordinate.name for coordinate in ensemble.coordinates), "Frame"]
    rare = np.flatnonzero((np.bincount(labels) < _FEW)[labels])[: 100 * _FEW]  # which thinning would lose
    rows = np.union1d(overlays.rows_to_draw(len(points)), rare)
    overlays.draw_categories(ax, points[rows], labels[rows])
    ax.set(xlabel=style.plain(names[0]), ylabel=style.plain(names[1]))
    ax.autoscale_view()
    overlays.label_basins(ax, points[analysis.typical_rows])
