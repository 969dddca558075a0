"""Every method, with its options and its words. Nothing heavy is imported, so the command's help can read this."""

from collections.abc import Callable
from dataclasses import dataclass, field, make_dataclass
from pkgutil import resolve_name
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal

from mdmanifold.words import cited, counted

if TYPE_CHECKING:
    from mdmanifold.embedding.estimator import Embedding
    from mdmanifold.record import Model, Record

Text = Callable[[SimpleNamespace], str]
"""Words about a fitted map, from its parameters, overridden by its quality's figures such as the lag as used."""


@dataclass(frozen=True)
class Option:
    """A flag and a keyword. Where it is not given, the method's own default holds."""

    name: str
    type: Any
    help: str
    parameter: str = ""
    """The estimator's name for it, if that differs."""

    @property
    def flag(self) -> str:
        return f"--{self.name.replace('_', '-')}"


@dataclass(frozen=True)
class Method:
    title: str
    location: str
    text: Text
    """Completes "The frames were reduced by"."""
    options: tuple[Option, ...] = ()
    keeps_unit: bool = False
    """Whether distances on the map have the unit of the true distances."""
    keeps_distances: bool = False
    """Whether they also aim to equal them."""
    is_linear: bool = False
    needs_features: bool = False
    """Whether the distances between frames are not enough for it."""
    keeps_neighbours: bool = True
    """Whether it aims to keep frames together that look alike."""
    features: Text = lambda used: ""
    """Completes "Frames were described by", where it chose its own."""
    spectrum: str = "Eigenvalue"
    gap: Text = lambda used: f"The next eigenvalue is {used.gap:.2g} lower."

    @property
    def estimator(self) -> "type[Embedding]":
        return resolve_name(f"mdmanifold.embedding.{self.location}")


def _kinetic_text(used: SimpleNamespace) -> str:
    variational = cited(
        "F. Noé and F. Nüske, A variational approach to modeling slow processes in stochastic dynamical systems, "
        "Multiscale Model. Simul. 11, 635 (2013)."
    )
    distance = cited(
        "F. Noé and C. Clementi, Kinetic distance and kinetic maps from molecular dynamics simulation, J. Chem. "
        "Theory Comput. 11, 5002 (2015)."
    )
    rest = ", and principal components supplied the rest" * (used.n_slow < used.n_components)
    return (
        f"a kinetic map: the combinations {variational} of locally scaled diffusion kernels with the greatest "
        f"autocorrelation at a lag of {counted(used.lag, 'frame')}, where the kernels take the kinetic distance "
        f"{distance} of time-lagged independent components {_TICA}. Held-out frames resolved "
        f"{counted(used.n_slow, 'slow coordinate')}{rest}"
    )


def _diffusion_text(used: SimpleNamespace) -> str:
    method = cited("R. R. Coifman and S. Lafon, Diffusion maps, Appl. Comput. Harmon. Anal. 21, 5 (2006).")
    scales = cited(
        "M. A. Rohrdanz, W. Zheng, M. Maggioni and C. Clementi, Determination of reaction coordinates via locally "
        "scaled diffusion map, J. Chem. Phys. 134, 124116 (2011)."
    )
    harmonics = cited(
        "C. J. Dsilva, R. Talmon, R. R. Coifman and I. G. Kevrekidis, Parsimonious representation of nonlinear "
        "dynamical systems through manifold learning: a chemotaxis case study, Appl. Comput. Harmon. Anal. 44, 759 "
        "(2018)."
    )
    local = f"a locally scaled Gaussian kernel (compare {scales})"
    kernel = local if used.bandwidth == "local" else f"the kernel exp(-d²/h), h = {used.bandwidth:.4g}"
    skipping = f", skipping eigenvectors that are functions of earlier ones {harmonics}" * used.skip_harmonics
    settings = f"alpha = {used.alpha:g} and diffusion time {used.diffusion_time:g}"
    return f"a diffusion map {method} with {kernel}, {settings}{skipping}"


def _sammon_text(used: SimpleNamespace) -> str:
    method = cited(
        "J. W. Sammon, A nonlinear mapping for data structure analysis, IEEE Trans. Comput. C-18, 401 (1969)."
    )
    stresses = {"left-bregman": "L ln(L/D) - L + D", "right-bregman": "D ln(D/L) - D + L"}
    form = stresses.get(used.parameters["stress"])
    bregman = f" with the Bregman stress {form}, for true distances D and map distances L"
    return f"a Sammon map {method}{bregman if form else ''}"


def _sketchmap_text(used: SimpleNamespace) -> str:
    method = cited(
        "M. Ceriotti, G. A. Tribello and M. Parrinello, Simplifying the representation of complex free-energy "
        "landscapes using sketch-map, Proc. Natl. Acad. Sci. USA 108, 13023 (2011)."
    )
    return f"sketch-map {method} with {', '.join(f'{name} = {value:.3g}' for name, value in used.sigmoid.items())}"


def _polynomial_text(used: SimpleNamespace) -> str:
    scaled = " of the standardised features" * used.scale
    trimmed = f", fitted without the most outlying {used.outliers:.1%}" * (used.outliers > 0)
    return f"principal component analysis of the monomials up to degree {used.degree}{scaled}{trimmed}"


def _variance_held(used: SimpleNamespace) -> str:
    held, following = used.spectrum[: used.n_components].sum(), used.spectrum[used.n_components]
    return f"The map holds {held:.0%} of the variance, and one more component {following:.0%}."


_ISOMAP = cited(
    "J. B. Tenenbaum, V. de Silva and J. C. Langford, A global geometric framework for nonlinear dimensionality "
    "reduction, Science 290, 2319 (2000)."
)
_PCA = cited(
    "A. Amadei, A. B. M. Linssen and H. J. C. Berendsen, Essential dynamics of proteins, Proteins 17, 412 (1993)."
)
_TICA = cited(
    "G. Pérez-Hernández, F. Paul, T. Giorgino, G. De Fabritiis and F. Noé, Identification of slow molecular order "
    "parameters for Markov model construction, J. Chem. Phys. 139, 015102 (2013)."
)
_LAG = Option("lag", int, "the lag in frames, after any stride. By default it is chosen from the data.")

AUTO = "auto"
"""The kinetic map where time supports it, else the diffusion map. A method's own option selects that method."""

METHODS = {
    "kinetic": Method(
        "Kinetic map",
        "kinetic.kinetic_map:KineticMap",
        _kinetic_text,
        (_LAG,),
        needs_features=True,
        keeps_neighbours=False,
        features=lambda used: used.chosen_features,
        spectrum="Correlation on held-out frames",
        gap=lambda used: f"Eigenvalues are correlations over {counted(used.lag, 'frame')}.",
    ),
    "diffusion": Method(
        "Diffusion map",
        "diffusion.diffusion_map:DiffusionMap",
        _diffusion_text,
        (
            Option(
                "bandwidth",
                float | Literal["local", "auto"],
                'h in exp(-d^2 / h), or "auto" to have one h chosen. By default each frame has a local scale.',
            ),
            Option("alpha", float, "how far the sampled density is divided out, from 0 to 1. By default 0.5."),
            Option("diffusion_time", float, "steps of the walk. By default 1."),
            Option("skip_harmonics", bool, "pass over coordinates that repeat an earlier one. On by default."),
        ),
        gap=lambda used: Method.gap(used) + " Eigenvalues are not rates." * (used.bandwidth == "local"),
    ),
    "sammon": Method(
        "Sammon map",
        "stress.sammon:Sammon",
        _sammon_text,
        (Option("stress", Literal["sammon", "left-bregman", "right-bregman"], "what to minimise. By default sammon."),),
        keeps_unit=True,
        keeps_distances=True,
    ),
    "sketchmap": Method(
        "Sketch-map",
        "stress.sketchmap:SketchMap",
        _sketchmap_text,
        (
            Option("sigma", float, "the distance that divides near from far. It and the exponents suit the data."),
            Option("a_high", float, "short-range exponent for true distances."),
            Option("b_high", float, "long-range exponent for true distances."),
            Option("a_low", float, "short-range exponent on the map."),
            Option("b_low", float, "long-range exponent on the map."),
        ),
    ),
    "isomap": Method(
        "Isomap",
        "isomap:Isomap",
        lambda used: f"Isomap {_ISOMAP} with {used.n_neighbors} neighbours",
        (Option("neighbors", int, "nearest landmarks that each is linked to. By default 10.", "n_neighbors"),),
        keeps_unit=True,
        spectrum="Variance",
    ),
    "pca": Method(
        "PCA",
        "linear.pca:PCA",
        lambda used: f"principal component analysis {_PCA}",
        keeps_unit=True,
        keeps_distances=True,
        is_linear=True,
        needs_features=True,
        spectrum="Share of the variance",
        gap=_variance_held,
    ),
    "polypca": Method(
        "Polynomial PCA",
        "linear.pca:PolynomialPCA",
        _polynomial_text,
        (
            Option("degree", int, "degree of the monomials. By default 2."),
            Option("scale", bool, "give each feature zero mean and unit variance first."),
            Option("outliers", float, "the share of outlying frames to leave out of the fit."),
        ),
        needs_features=True,
        spectrum="Share of the variance",
        gap=_variance_held,
    ),
    "tica": Method(
        "TICA",
        "linear.tica:TICA",
        lambda used: f"time-lagged independent component analysis {_TICA} at a lag of {used.lag:,} frames",
        (_LAG,),
        is_linear=True,
        needs_features=True,
    ),
}

OPTIONS = {option.name: option for method in METHODS.values() for option in method.options}


def methods_with(option: Option) -> list[str]:
    return [name for name, method in METHODS.items() if option in method.options]


def given_options(settings: Any) -> list[Option]:
    """Those that a `MethodOptions` sets."""
    return [option for name, option in OPTIONS.items() if getattr(settings, name) is not None]


def _as_field(option: Option) -> tuple[str, Any, Any]:
    titles = " and ".join(METHODS[name].title for name in methods_with(option))
    return option.name, option.type | None, field(default=None, metadata={"help": f"{titles}: {option.help}"})


MethodOptions: Any = make_dataclass("MethodOptions", map(_as_field, OPTIONS.values()), frozen=True, kw_only=True)
MethodOptions.__module__ = __name__


def restore(model: "Model") -> "Embedding":
    return METHODS[model.method].estimator.from_tree(model.fitted)


def as_used(record: "Record") -> SimpleNamespace:
    """What a `Text` takes. Frames that were only placed on a map have its figures in the fitted state alone."""
    parameters, state = record.model.fitted["parameters"], record.model.fitted["state"]
    figures = {name: value for name, value in (state | record.quality).items() if value is not None}
    return SimpleNamespace(parameters=parameters, **(parameters | figures))
