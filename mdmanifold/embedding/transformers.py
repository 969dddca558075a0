"""The methods as scikit-learn transformers. Jobs do without these, as importing scikit-learn outlasts a small map."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from mdmanifold.distances.rows import ArrayRows, Rows
from mdmanifold.embedding import isomap
from mdmanifold.embedding.diffusion import diffusion_map
from mdmanifold.embedding.estimator import Embedding
from mdmanifold.embedding.kinetic import kinetic_map
from mdmanifold.embedding.linear import pca, tica
from mdmanifold.embedding.stress import sammon, sketchmap
from mdmanifold.errors import InputError


class Transformer(Embedding, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to (samples, features), to a square distance matrix, or to frames: a trajectory or (frames, atoms, 3)."""
        self.embed_rows(self._rows(X, reset=True), sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and return the (samples, n_components) coordinates."""
        return self.fit(X, y, sample_weight).embedding_.copy()

    def transform(self, X: Any) -> np.ndarray:
        """Place new samples. With a precomputed metric, X holds their distances to all samples of the fit."""
        check_is_fitted(self)
        return self.place_rows(self._rows(X, reset=False)).cv

    @property
    def _n_features_out(self) -> int:
        check_is_fitted(self)
        return self.n_components

    def _rows(self, X: Any, reset: bool) -> Rows:
        if hasattr(X, "topology") and hasattr(X, "xyz"):
            X = X.xyz
        if self.metric == "rmsd" and np.ndim(X) == 3 and np.shape(X)[2] == 3:
            X = np.reshape(X, (len(X), -1))
        X = validate_data(self, X, reset=reset, dtype=[np.float64, np.float32], order="C")
        if self.metric == "precomputed":
            check_non_negative(X, type(self).__name__)
        if self.metric != "rmsd":
            return ArrayRows(X)
        if X.shape[1] % 3:
            raise InputError(f"The RMSD metric needs 3 columns per atom, and X has {X.shape[1]} feature(s).")
        return ArrayRows(X.reshape(len(X), -1, 3))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags


class KineticMap(kinetic_map.KineticMap, Transformer):
    __doc__ = kinetic_map.KineticMap.__doc__


class DiffusionMap(diffusion_map.DiffusionMap, Transformer):
    __doc__ = diffusion_map.DiffusionMap.__doc__


class Sammon(sammon.Sammon, Transformer):
    __doc__ = sammon.Sammon.__doc__


class SketchMap(sketchmap.SketchMap, Transformer):
    __doc__ = sketchmap.SketchMap.__doc__


class Isomap(isomap.Isomap, Transformer):
    __doc__ = isomap.Isomap.__doc__


class PCA(pca.PCA, Transformer):
    __doc__ = pca.PCA.__doc__


class PolynomialPCA(pca.PolynomialPCA, Transformer):
    __doc__ = pca.PolynomialPCA.__doc__


class TICA(tica.TICA, Transformer):
    __doc__ = tica.TICA.__doc__
