"""The page's pictures. They are made here and not in the browser, so they need neither scripts nor WebGL."""

import base64
import html
import io
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.transforms import Bbox
from scipy.interpolate import CubicSpline
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from mdmanifold.export.chemiscope import ShownFrames
from mdmanifold.export.report.finding import Plot
from mdmanifold.views import style

_DPI, _PIXELS_PER_INCH = 200, 115  # as drawn, and as laid out
_PORTRAIT = (1.7, 1.3)  # inches
_ELEMENTS = {"C": "#707880", "N": "#3050f8", "O": "#e8301c", "S": "#d8b800", "P": "#ff8000"}
_OTHER_ELEMENT, _LIGAND = "#1fa838", "#d81b9a"
_LONGEST_BOND, _LONGEST_TRACE_STEP = 1.95, 4.6  # angstrom
_FEWEST_FOR_TRACE = 4  # residues

_Sticks = tuple[np.ndarray, np.ndarray, np.ndarray]
"""(n, 2, 3) ends, (n, 3) colours and (n,) widths in angstrom."""


def panels(figure: Figure, description: str) -> list[str]:
    """An image for each panel with its colour bar, so that they can wrap on a narrow page and stay legible."""
    pixels, bars = _pixels(figure), [ax for ax in figure.axes if ax.get_label() == "<colorbar>"]
    boxes = []
    for ax in (ax for ax in figure.axes if ax not in bars):
        beside = ax.bbox.translated(0.25 * ax.bbox.width, 0)
        parts = [ax, *(bar for bar in bars if beside.overlaps(bar.bbox))]
        boxes.append(Bbox.union([part.get_tightbbox() or part.bbox for part in parts]))
    corners = [np.clip(box.padded(4).extents, 0, None).astype(int) for box in boxes]
    return [_image(pixels[::-1][bottom:top, left:right][::-1], description) for left, bottom, right, top in corners]


def plotted(plot: Plot, inches: tuple[float, float], description: str) -> str:
    with style.styled():
        figure, (ax,) = style.new_figure(size=inches)
        plot(ax)
    return _image(_pixels(figure), description)


def portrait(shown: ShownFrames, index: int, colour: str) -> str:
    """Of the basin whose typical frame has this index: the molecule, or else the basin's place on the map."""
    figure, basins = Figure(figsize=_PORTRAIT), np.array(shown.properties["basin"].values)
    ax = figure.add_axes((0.03, 0.03, 0.94, 0.94))
    ax.set_axis_off()
    if not shown.molecules:
        points = np.column_stack([shown.properties[name].values for name in shown.axes])
        ax.plot(*points.T, ".", color="0.85", markersize=2.5, markeredgewidth=0)
        ax.plot(*points[basins == basins[index]].T, ".", color=colour, markersize=2.5, markeredgewidth=0)
        return _image(_pixels(figure), f"Where basin {basins[index]} lies on the map")
    ends, colours, widths = _sticks(shown.molecules[shown.molecule_of[index]], shown.xyz[index])
    depth = ends[..., 2].mean(axis=1)
    order, haze = np.argsort(depth), 0.45 * (depth.max() - depth[:, None]) / max(np.ptp(depth), 8)
    low, high = ends.min(axis=(0, 1))[:2] - 1, ends.max(axis=(0, 1))[:2] + 1
    scale = np.max((high - low) / _PORTRAIT)  # angstrom per inch
    points_wide = np.maximum(widths * 72 * 0.94 / scale, 0.6)
    sticks = LineCollection(list(ends[order, :, :2]), colors=(colours + haze * (1 - colours))[order], capstyle="round")
    ax.add_collection(sticks).set_linewidth(points_wide[order])
    xlim, ylim = ((low + high) / 2)[:, None] + np.outer(_PORTRAIT, [-0.5, 0.5]) * scale
    ax.set(xlim=xlim, ylim=ylim)
    return _image(_pixels(figure), f"The typical structure of basin {basins[index]}")


def _sticks(molecule: dict[str, Any], xyz: np.ndarray) -> _Sticks:
    """A chain is a tube from blue to red. A protein shows no side chains, and pales beside the map's ligand."""
    names, elements, ligand = np.array(molecule["names"]), np.array(molecule["elements"]), molecule["ligand"]
    in_ligand, is_protein = np.isin(np.arange(len(xyz)), ligand), "hetatom" in molecule
    xyz = _side_on(xyz, in_ligand) if 0 < len(ligand) < len(xyz) else xyz
    if "bonds" in molecule:
        bonds = np.array(molecule["bonds"], int).reshape(-1, 3)[:, :2]
        chain, atoms, width = _tube(xyz[bonds], 1.6), in_ligand | (not len(bonds)), 2.0
    else:
        apart = np.array(molecule.get("hetatom", [True] * len(xyz)))
        trace = xyz[(names == "CA") & (elements == "C") & ~(apart & is_protein) & ~in_ligand]
        breaks = np.flatnonzero(np.linalg.norm(np.diff(trace, axis=0), axis=1) > _LONGEST_TRACE_STEP) + 1
        curves = [_smooth(piece) for piece in np.split(trace, breaks) if len(piece) >= _FEWEST_FOR_TRACE]
        chain = _tube(np.concatenate([np.empty((0, 2, 3)), *curves]), 1.1)
        atoms, width = apart & (elements != "H") | (elements == "H").all(), 0.25 if curves and not is_protein else 0.5

    heavy = np.flatnonzero(atoms)
    bonds = heavy[KDTree(xyz[heavy]).query_pairs(_LONGEST_BOND, output_type="ndarray")]
    own, other = np.concatenate([bonds, bonds[:, ::-1], np.column_stack([heavy, heavy])]).T  # half bonds, and balls
    ends = np.stack([xyz[own], (xyz[own] + xyz[other]) / 2 + 1e-3], axis=1)
    colours = to_rgba_array([_ELEMENTS.get(each, _OTHER_ELEMENT) for each in elements[own]])[:, :3]
    widths = width * np.where(own == other, 1.4, 1)
    ends, colours, widths = map(np.concatenate, zip(chain, (ends, colours, widths), strict=True))
    if ligand:
        marked = np.concatenate([np.zeros(len(chain[0]), bool), in_ligand[own]])
        colours = np.where(marked[:, None], to_rgb(_LIGAND), 0.35 + 0.65 * colours)
        widths[marked] = np.maximum(widths[marked], 1.3)
        ends[marked, :, 2] = xyz[:, 2].max()  # in front, also when it is buried
    return ends, colours, widths


def _side_on(xyz: np.ndarray, in_ligand: np.ndarray) -> np.ndarray:
    """Turned as little as puts the ligand level with the receptor, or one that is far in front would look bound."""
    xyz = xyz - xyz[~in_ligand].mean(axis=0)
    closest = xyz[in_ligand][KDTree(xyz[~in_ligand]).query(xyz[in_ligand])[0].argmin()] + 1e-6
    return Rotation.align_vectors(closest * [1, 1, 0], closest)[0].apply(xyz)


def _smooth(trace: np.ndarray) -> np.ndarray:
    curve = CubicSpline(np.arange(len(trace)), trace, bc_type="natural")(np.arange(5 * len(trace) - 4) / 5)
    return np.stack([curve[:-1], curve[1:]], axis=1)


def _tube(ends: np.ndarray, width: float) -> _Sticks:
    return ends, colormaps["turbo"](np.linspace(0.08, 0.92, len(ends)))[:, :3], np.full(len(ends), width)


def _pixels(figure: Figure) -> np.ndarray:
    figure.set_dpi(_DPI)
    canvas = FigureCanvasAgg(figure)
    with style.styled():
        canvas.draw()
    return np.asarray(canvas.buffer_rgba())


def _image(pixels: np.ndarray, description: str) -> str:
    buffer = io.BytesIO()
    imsave(buffer, np.ascontiguousarray(pixels), format="png", pil_kwargs={"compress_level": 3})
    source, width = base64.b64encode(buffer.getvalue()).decode(), pixels.shape[1] * _PIXELS_PER_INCH // _DPI
    return f'<img alt="{html.escape(description)}" width="{width}" src="data:image/png;base64,{source}">'
