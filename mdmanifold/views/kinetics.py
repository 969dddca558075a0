"""Figures of kinetics: the states as a network, implied timescales, and the Chapman-Kolmogorov test."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.ticker import LogLocator

from mdmanifold.states.kinetics.rates import Rates
from mdmanifold.states.populations import Populations
from mdmanifold.views import style
from mdmanifold.views.listing import time_scale, time_text

_MOST_NODES, _MOST_WITH_TIMES, _MOST_CURVES = 24, 3, 6
_BOW = 0.13


def figure(systems: dict[str, tuple[Rates, Populations]]) -> Figure:
    """A row of the three plots for each system."""
    with style.styled():
        whole, axes = style.new_figure(3 * len(systems), size=(4.6, 4.0))
        for index, (name, (rates, found)) in enumerate(systems.items()):
            network, timescales, test = axes[3 * index : 3 * index + 3]
            plot_network(rates, found, network, name)
            plot_timescales(rates, timescales)
            plot_chapman_kolmogorov(rates, test)
    return whole


def plot_network(rates: Rates, found: Populations, ax: Axes | None, system: str = "") -> Axes:
    shown = np.flatnonzero(found.shares)[:_MOST_NODES]
    counts, shares = found.transitions[np.ix_(shown, shown)], found.shares[shown]
    places = np.exp(1j * np.pi * (1 - 2 * np.argsort(_ring_order(counts)) / len(shown))) * (len(shown) > 1)
    smallest, largest = 0.075, min(0.34, 1.9 / len(shown))
    radii = np.maximum(largest * np.sqrt(shares / shares.max()), smallest)
    with style.drawing_on(ax) as ax:
        discs = [Circle(_xy(place), radius, zorder=3) for place, radius in zip(places, radii, strict=True)]
        for state, disc, place in zip(shown, discs, places, strict=True):
            ax.add_patch(disc).set(facecolor=style.colour(state), edgecolor="none")
            ax.text(
                *_xy(place), str(state + 1), color="white", weight="bold", size=7, ha="center", va="center_baseline"
            )
            lifetime, error = (each[state] for each in rates.lifetimes)
            words = f"{100 * found.shares[state]:.{2 + (found.shares[state] > 0.99)}g}%"
            words += f"\n{_time(lifetime, error, rates)}" if lifetime > 0 else ""
            outwards = -1j if len(shown) < 3 else place
            spot = place + outwards * (disc.radius + 0.04)
            ha = ["right", "center", "left"][1 + int(np.sign(round(outwards.real / 0.6)))]
            va = ["top", "center", "bottom"][1 + int(np.sign(round(outwards.imag / 1.2)))]
            ax.text(*_xy(spot), words, size=7.5, ha=ha, va=va)
        for start, end in zip(*np.nonzero(counts), strict=True):
            weight = np.log1p(counts[start, end]) / np.log1p(counts.max())
            bend = np.exp(1j * np.angle(places[end] - places[start]) + np.array([-0.25j, 0.25j]))
            tail, tip = places[start] + (radii[start] + 0.02) * bend[0], places[end] - (radii[end] + 0.02) * bend[1]
            arrow = FancyArrowPatch(  # matplotlib's own search for the discs' rims takes longer than all the rest
                _xy(tail),
                _xy(tip),
                shrinkA=0,
                shrinkB=0,
                in_layout=False,
                connectionstyle=f"arc3,rad={_BOW}",
                arrowstyle="-|>",
                mutation_scale=6 + 4 * weight,
            )
            arrow.set(linewidth=0.3 + 1.7 * weight**2, color=str(0.75 - 0.5 * weight), zorder=1 + weight)
            ax.add_artist(arrow)
            passage, error = (each[shown[start], shown[end]] for each in rates.passage_times)
            if len(shown) <= _MOST_WITH_TIMES and passage > 0:
                way = tip - tail
                spot = tail + way * (0.5 - 0.5j * _BOW) - 0.09j * way / abs(way)  # just outside the arc
                angle = (np.degrees(np.angle(way)) + 90) % 180 - 90
                words = _time(passage, error, rates)
                ax.text(*_xy(spot), words, size=7.5, color="0.25", ha="center", va="center", rotation=angle)
        title = "Populations, lifetimes and " + ("passage times" if len(shown) <= _MOST_WITH_TIMES else "transitions")
        if len(shown) < np.count_nonzero(found.shares):
            title += f"\nof the first {len(shown)} basins"
        ax.set(xlim=(-1.75, 1.75), ylim=(-1.5, 1.5), aspect="equal")
        ax.set_title(f"{style.plain(system)}\n{title}".lstrip())
        ax.set_axis_off()
    return ax


def plot_timescales(rates: Rates, ax: Axes | None) -> Axes:
    model = rates.relaxation
    with style.drawing_on(ax) as ax:
        if np.isnan(model.implied).all():
            return _say(ax, "No relaxation between basins is resolved")
        size, unit = time_scale(float(np.nanmax(model.implied)), rates.clock.unit)
        lags = model.lags / size
        for times, errors in zip(model.implied.T / size, model.implied_errors.T / size, strict=True):
            factors = np.exp(1.96 * np.minimum(errors / times, 1))
            ax.plot(lags, times, "o-", markersize=3, color=style.colour(0))
            ax.fill_between(lags, times / factors, times * factors, color=style.colour(0), alpha=0.15, linewidth=0)
        ax.set(xscale="log", yscale="log", xlabel=f"Lag ({unit})", ylabel=f"Implied timescale ({unit})")
        ends, (low, high) = np.array(ax.get_xlim()), ax.get_ylim()
        faster = ax.fill_between(ends, min(low, ends[0]), ends, color="0.92", linewidth=0, zorder=0)
        used = ax.axvline(model.lag / size, color="0.3", linestyle=":", linewidth=1)
        ax.set(xlim=ends, ylim=(low, high * (high / low) ** 0.15), title="Relaxation times, with 95% intervals")
        ax.legend([used, faster], ["lag used", "faster than the lag"], loc="upper left")
        _plain_ticks(ax.xaxis, ax.yaxis)
    return ax


def plot_chapman_kolmogorov(rates: Rates, ax: Axes | None) -> Axes:
    test = rates.relaxation.test
    with style.drawing_on(ax) as ax:
        if test is None:
            return _say(ax, "No Chapman-Kolmogorov test can be made")
        size, unit = time_scale(float(test.times[-1]), rates.clock.unit)
        tested = np.flatnonzero(np.isfinite(test.errors[0]))
        for state in np.sort(tested[np.argsort(-test.misses[tested], kind="stable")[:_MOST_CURVES]]):
            looks: dict[str, Any] = {"color": style.colour(state), "markersize": 3}
            ax.plot(test.times / size, test.predicted[:, state], "_-", label=str(state + 1), **looks)
            observed, margin = test.observed[:, state], 1.96 * test.errors[:, state]
            reach = np.minimum(margin, [observed, 1 - observed])
            ax.errorbar(test.times / size, observed, reach, fmt="o", elinewidth=0.7, **looks)
        ax.set(xscale="log", ylim=(0, 1.03), xlabel=f"Time ({unit})", ylabel="Chance of being in the same basin")
        ax.set_title(f"Chapman-Kolmogorov test: {'passed' if test.passed else 'failed'}\nlines: model, dots: runs")
        ax.legend(title="Basin", loc="upper left", bbox_to_anchor=(1, 1))
        _plain_ticks(ax.xaxis)
    return ax


def _time(time: float, error: float, rates: Rates) -> str:
    return "< " * bool(np.isnan(error)) + time_text(time, rates.clock.unit, 2)


def _ring_order(counts: np.ndarray) -> np.ndarray:
    """An order in which states that exchange often are neighbours."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    if len(counts) < 4:
        return np.arange(len(counts))
    distances = 1 / np.log(2 + counts + counts.T)[np.triu_indices(len(counts), 1)]
    return leaves_list(linkage(distances, "average", optimal_ordering=True))


def _plain_ticks(*axes: Axis) -> None:
    """Ordinary numbers on logarithmic axes."""
    for axis in axes:
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
        axis.set_major_formatter("{x:,g}")
        axis.set_minor_formatter("")


def _xy(place: complex) -> tuple[float, float]:
    return place.real, place.imag


def _say(ax: Axes, words: str) -> Axes:
    ax.text(0.5, 0.5, words, transform=ax.transAxes, ha="center", va="center")
    ax.set_axis_off()
    return ax
