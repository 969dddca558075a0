import numpy as np
import pytest

from mdmanifold.export.plumed.candidates import Candidate, Candidates
from mdmanifold.export.plumed.metadynamics import BiasAxis
from mdmanifold.export.plumed.sample import Targets
from mdmanifold.export.plumed.sparse import fit_sparse

FRAMES = 3000


@pytest.fixture
def random():
    return np.random.default_rng(0)


def fitted(angles, distances, cv):
    """Candidates are named t0, t1... and d0, d1..."""
    torsions = [Candidate(f"t{i}", np.arange(4), 1) for i in range(angles.shape[1])]
    pairs = [Candidate(f"d{i}", np.arange(2)) for i in range(distances.shape[1])]
    columns = np.hstack([np.cos(angles), np.sin(angles), distances]).astype(np.float32)
    owners = np.append(np.arange(len(torsions)), np.arange(len(torsions) + len(pairs)))
    role = np.arange(FRAMES) % 10
    targets = Targets(cv[:, None], role > 2, (role == 1) | (role == 2), cv.std(keepdims=True), FRAMES)
    formula = fit_sparse(Candidates(torsions + pairs, columns, owners), targets)
    return formula, {term.name: factors for term, factors in formula.terms}


def test_the_terms_of_a_sum_are_found_among_many(random):
    angles, distances = random.uniform(-np.pi, np.pi, (FRAMES, 30)), random.normal(1, 0.3, (FRAMES, 200))
    formula, terms = fitted(angles, distances, np.sin(angles[:, 7]) + 2 * distances[:, 3] - 3 * distances[:, 150])
    assert terms.keys() == {"t7", "d3", "d150"}
    assert np.concatenate([terms["t7"], terms["d3"], terms["d150"]]) == pytest.approx([0, 1, 2, -3], abs=0.01)
    assert formula.curve is None


def test_noise_gets_no_term_and_no_promise(random):
    angles, distances = random.uniform(-np.pi, np.pi, (FRAMES, 30)), random.normal(1, 0.3, (FRAMES, 200))
    formula, terms = fitted(angles, distances, random.normal(size=FRAMES))
    assert not terms
    assert formula.error.worst > 0.9


def test_plateaus_are_left_to_a_rising_curve_and_the_sum_keeps_its_slope(random):
    distances = random.normal(1, 0.3, (FRAMES, 20))
    formula, terms = fitted(np.empty((FRAMES, 0)), distances, np.tanh(8 * (distances[:, 5] - 1)))
    assert terms.keys() == {"d5"}
    assert formula.error.worst < 0.05
    assert np.corrcoef(formula.sums, distances[:, 5])[0, 1] > 0.999
    assert np.diff(formula.curve(np.linspace(-10, 10, 1000))).min() >= 0


def test_a_stiff_bond_is_passed_over_though_it_tells_two_runs_apart_best(random):
    side = np.repeat([-1.0, 1.0], FRAMES // 2)
    bond, hinge = 0.15 + 0.002 * side, 1 + 0.3 * side + random.normal(0, 0.02, FRAMES)
    assert fitted(np.empty((FRAMES, 0)), np.column_stack([bond, hinge]), side)[1].keys() == {"d1"}


def test_hills_are_as_wide_as_a_state_and_only_a_real_gap_is_named(random):
    noise = random.normal(0, 0.05, FRAMES)
    two = BiasAxis("cv1", np.repeat([-1.0, 1.0], FRAMES // 2) + noise)
    assert two.width == pytest.approx(0.05, rel=0.1)
    assert two.gap() == pytest.approx((-0.83, 0.83), abs=0.05)
    assert BiasAxis("cv1", noise).gap() is None
