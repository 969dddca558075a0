"""The methods paragraph of a report: what was done, with the settings as used, and the literature to cite."""

from typing import TYPE_CHECKING

from mdmanifold.record import Record
from mdmanifold.units import BOLTZMANN, KJ_PER_MOL
from mdmanifold.version import __version__

if TYPE_CHECKING:
    from mdmanifold.results.basins import Basins

_REFERENCES = {
    "diffusion": "R. R. Coifman and S. Lafon, Diffusion maps, Appl. Comput. Harmon. Anal. 21, 5 (2006).",
    "local scales": "M. A. Rohrdanz, W. Zheng, M. Maggioni and C. Clementi, Determination of reaction coordinates via "
    "locally scaled diffusion map, J. Chem. Phys. 134, 124116 (2011).",
    "harmonics": "C. J. Dsilva, R. Talmon, R. R. Coifman and I. G. Kevrekidis, Parsimonious representation of "
    "nonlinear dynamical systems through manifold learning: a chemotaxis case study, Appl. Comput. Harmon. Anal. 44, "
    "759 (2018).",
    "sammon": "J. W. Sammon, A nonlinear mapping for data structure analysis, IEEE Trans. Comput. C-18, 401 (1969).",
    "sketchmap": "M. Ceriotti, G. A. Tribello and M. Parrinello, Simplifying the representation of complex free-energy "
    "landscapes using sketch-map, Proc. Natl. Acad. Sci. USA 108, 13023 (2011).",
    "isomap": "J. B. Tenenbaum, V. de Silva and J. C. Langford, A global geometric framework for nonlinear "
    "dimensionality reduction, Science 290, 2319 (2000).",
    "pca": "A. Amadei, A. B. M. Linssen and H. J. C. Berendsen, Essential dynamics of proteins, "
    "Proteins 17, 412 (1993).",
    "tica": "G. Pérez-Hernández, F. Paul, T. Giorgino, G. De Fabritiis and F. Noé, Identification of slow molecular "
    "order parameters for Markov model construction, J. Chem. Phys. 139, 015102 (2013).",
    "c(t)": "P. Tiwary and M. Parrinello, A time-independent free energy estimator for metadynamics, J. Phys. Chem. B "
    "119, 736 (2015).",
}
_BREGMAN_STRESSES = {"left-bregman": "L ln(L/D) - L + D", "right-bregman": "D ln(D/L) - D + L"}


class MethodsParagraph:
    """`text` cites `references` by their numbers from 1."""

    def __init__(self, record: Record, basins: "Basins") -> None:
        self._record, self.references = record, list[str]()
        self.text = " ".join(filter(None, [self._input(), self._map(), self._weights(), _landscape(basins)]))

    def _cite(self, key: str) -> str:
        self.references.append(_REFERENCES[key])
        return f"[{len(self.references)}]"

    def _input(self) -> str:
        record, settings = self._record, self._record.settings
        runs = len(record.origin.run_spans())
        choices = {
            "without the first {:,} frames of each file": settings.get("skip") or None,
            "from {:g} ps": settings.get("begin"),
            "up to {:g} ps": settings.get("end"),
            "taking one frame in {:,}": None if settings.get("stride", 1) == 1 else settings["stride"],
        }
        chosen = ", ".join(words.format(value) for words, value in choices.items() if value is not None)
        return (
            f"We analysed {len(record.cv):,} frames from {'one run' if runs == 1 else f'{runs:,} runs'}"
            f"{f' ({chosen})' if chosen else ''} with mdmanifold {__version__}. "
            f"Frames were described by {_description(record)}."
        )

    def _map(self) -> str:
        record = self._record
        method, given, used = record.model["method"], record.model["parameters"], record.quality
        if method == "diffusion":
            width = used.get("bandwidth")
            kernel = f"the kernel exp(-d²/h), h = {width:.4g}" if width else "a locally scaled Gaussian kernel"
            how = f"a diffusion map {self._cite(method)} with {kernel}"
            how += "" if width else f" (compare {self._cite('local scales')})"
            how += f", alpha = {given['alpha']:g} and diffusion time {given['diffusion_time']:g}"
            if given["skip_harmonics"]:
                how += f", skipping eigenvectors that are functions of earlier ones {self._cite('harmonics')}"
        elif method == "sammon":
            how = f"a Sammon map {self._cite(method)}"
            if stress := _BREGMAN_STRESSES.get(given["stress"]):
                how += f" with the Bregman stress {stress}, for true distances D and map distances L"
        elif method == "sketchmap":
            sigmoid = ", ".join(f"{name} = {value:.3g}" for name, value in used["sigmoid"].items())
            how = f"sketch-map {self._cite(method)} with {sigmoid}"
        elif method == "isomap":
            how = f"Isomap {self._cite(method)} with {given['n_neighbors']} neighbours"
        elif method == "tica":
            how = f"time-lagged independent component analysis {self._cite(method)} at a lag of {used['lag']:,} frames"
        elif method == "polypca":
            how = f"principal component analysis of the monomials up to degree {given['degree']}"
            how += " of the standardised features" if given["scale"] else ""
            how += f", fitted without the most outlying {given['outliers']:.1%}" if given["outliers"] else ""
        else:
            how = f"principal component analysis {self._cite('pca')}"
        count = f"{record.cv.shape[1]} coordinate{'s' * (record.cv.shape[1] > 1)}"
        if record.settings.get("projected"):
            return f"They were placed on {count} that had been obtained from other frames by {how}."
        landmarks = used.get("landmarks")
        fitted = (
            f" The map was fitted on {landmarks:,} landmark frames, and every frame was then placed on it."
            if landmarks
            else ""
        )
        return f"They were reduced to {count} by {how}.{fitted}"

    def _weights(self) -> str:
        record, settings = self._record, self._record.settings
        if record.log_weight is None:
            return ""
        from mdmanifold.weights.bias import effective_sample_size

        how = "by the weights supplied"
        if settings.get("bias") or settings.get("bias_column"):
            how = "by exp(V/kT), where V is the bias"
            if any("rbias" in note or "c(t)" in note for note in record.notes):
                how += f" less its time-dependent offset c(t) {self._cite('c(t)')}"
        return (
            f"Frames were weighted {how}; the effective sample size is {effective_sample_size(record.log_weight):,.0f}."
        )


def _description(record: Record) -> str:
    kind = record.recipe.get("kind")
    if kind == "matrix":
        return "a precomputed matrix of distances"
    if kind == "table":
        return f"{len(record.recipe['columns']):,} tabulated features"
    measure = record.recipe["measure"]
    atoms, fitted = (
        f"{len(measure['measured']):,} atoms",
        f"superposition of {len(measure['fit']):,} atoms on a reference",
    )
    if record.settings.get("select"):
        atoms += f" ({record.settings['select']})"
    if measure["kind"] == "rmsd":
        return f"the RMSD of {atoms} after {fitted if len(measure['fit']) else 'optimal superposition of each pair'}"
    if measure["kind"] == "xyz":
        return f"the coordinates of {atoms} after {fitted}"
    count = f"{len(measure['tuples']):,}"
    if measure["kind"] == "contacts":
        return f"{count} smooth contacts, 1 / (1 + (r / {measure['contact_distance']:g} nm)⁶), among {atoms}"
    return f"{count} torsion angles" if measure["kind"] == "torsions" else f"{count} distances among {atoms}"


def _landscape(basins: "Basins") -> str:
    surface = basins.surface
    unit, blocks = surface.subject.unit, surface.partition.blocks
    kelvin = f" at {unit.per_kt * KJ_PER_MOL[unit.name] / BOLTZMANN:.4g} K" if unit.name in KJ_PER_MOL else ""
    estimate = "an adaptive kernel density estimate" if surface.grid.smoothed else "a histogram"
    where = " of the profile on the log-distance from the deepest point" * surface.partition.by_distance
    return (
        f"The free energy, -kT ln p{kelvin}, was computed from {estimate} of all frames on "
        f"{' and '.join(surface.grid.names)}. Basins are those minima{where} whose depth exceeds the "
        "statistical noise. Each frame belongs to the one that diffusion from there is likeliest to reach first, and "
        "populations are the summed weights of the frames. Standard errors come from a Bayesian bootstrap over "
        f"{sum(len(each.pieces) for each in blocks):,} blocks of frames, and include the uncertainty of the boundaries."
    )
