import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import brazo as bz
from brazo import theory


@pytest.mark.parametrize(
    ("problem", "divergences", "coefficient"),
    [
        (bz.problem("A"), [0.338919, 0.087177], 3.474414),
        (bz.problem("B"), [0.888889, 0.222222], 6.75),
        (bz.Poisson([1, 2, 3]), [0.901388, 0.189070], 7.507853),
        (bz.Exponential([1, 2, 3]), [0.431946, 0.072132], 18.493728),
    ],
)
def test_lai_robbins(problem, divergences, coefficient):
    assert problem.divergences == pytest.approx([*divergences, 0], abs=1e-6)
    assert problem.lai_robbins() == pytest.approx(coefficient, abs=1e-6)


def test_gaps_terms_and_regret_of_a_sequence():
    problem = bz.Bernoulli({"a": 0.3, "b": 0.5, "c": 0.7})
    assert problem.best_arm == 2
    assert problem.lai_robbins_terms() == pytest.approx([1.18, 2.29, 0], abs=0.005)
    assert problem.cumulative_regret([0, "c", "b", 0]) == pytest.approx([0.4, 0.4, 0.6, 1.0])
    assert problem.regret_by_arm([2, 1, 1]) == pytest.approx([0.8, 0.2, 0])


def test_ties_and_certain_arms():
    assert bz.Bernoulli([0.5, 0.7, 0.7]).lai_robbins() == pytest.approx(0.2 / 0.087177, rel=1e-5)
    assert bz.Bernoulli([0, 0.4, 1]).lai_robbins() == 0
    assert bz.Bernoulli([0, 0]).lai_robbins() == 0
    assert bz.Bernoulli([0, 0.5]).lai_robbins() == pytest.approx(0.5 / math.log(2))
    assert bz.Poisson([0, 2], minimize=True).lai_robbins() == 0


def test_minimising_keeps_the_users_sign():
    problem = bz.Exponential([100, 200], minimize=True)
    assert (problem.best_mean, list(problem.gaps)) == (100, [0, 100])
    assert problem.lai_robbins() == pytest.approx(100 / (1 - math.log(2)))


def test_arms_that_differ_per_run_have_a_bound_each():
    assert bz.Gaussian([[0, 1], [2, 0]]).lai_robbins() == pytest.approx([2, 1])


def test_no_bound_outside_the_families():
    with pytest.raises(bz.InputError, match="No Lai-Robbins bound"):
        bz.Resampled([[1, 2], [3, 5]]).lai_robbins()


def test_kl_is_not_symmetric():
    assert theory.kl_bernoulli(0.3, 0.8) == pytest.approx(0.582685, abs=1e-6)
    assert theory.kl_bernoulli(0.8, 0.3) == pytest.approx(0.534111, abs=1e-6)


def test_kl_keeps_its_digits_for_close_means():
    q = 0.3 + 1e-11
    gap = float(Fraction(q) - Fraction(0.3))
    assert theory.kl_bernoulli(0.3, q) == pytest.approx(gap**2 / 0.42, rel=1e-8, abs=0)


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 50)), min_size=1, max_size=8))
def test_discrete_kl_matches_scipy(pairs):
    p, q = np.array([*pairs, (1, 1)], dtype=float).T
    assert theory.kl_discrete(p / p.sum(), q / q.sum()) == pytest.approx(stats.entropy(p, q))


def test_maximum_expected_utility():
    table = [[10, 0], [4, 6]]
    assert theory.expected_utilities([0.3, 0.7], table) == pytest.approx([3, 5.4])
    assert theory.best_action([0.3, 0.7], table) == 1
    assert theory.best_action([[0.9, 0.1], [0.3, 0.7]], table) == 0


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: bz.Bernoulli([0.5, 1.2]), "from 0 to 1, not 1.2"),
        (lambda: bz.Bernoulli([]), "a mean for each arm"),
        (lambda: bz.Gaussian([1, math.nan]), "not nan"),
        (lambda: bz.Gaussian([1, 2], sigma=0), "sigma"),
        (lambda: bz.Exponential([0, 1]), "not 0"),
        (lambda: bz.Poisson([1, 2], names=["a", "a"]), "Two arms are named 'a'"),
        (lambda: bz.Distributions([stats.cauchy()]), "no finite mean"),
        (lambda: bz.Distributions([stats.gamma]), "with its parameters"),
        (lambda: bz.Resampled([[1], []]), "at least one"),
        (lambda: theory.kl_discrete([0.5, 0.6], [0.5, 0.5]), "sum to 1"),
        (lambda: theory.best_action([1.0], [[1, 2]]), "column per state"),
    ],
)
def test_bad_input_names_its_cause(make, cause):
    with pytest.raises(bz.InputError, match=cause):
        make()
