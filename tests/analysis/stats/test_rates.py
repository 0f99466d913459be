import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from analysis.stats.rates import Rate, chance_of_as_many, runs_to_see

RATES = st.floats(0.001, 0.99)


@given(st.integers(1, 5000).flatmap(lambda runs: st.tuples(st.integers(0, runs), st.just(runs))))
def test_the_interval_is_wilsons(counts):
    wilson = stats.binomtest(*counts).proportion_ci(method="wilson")
    assert (Rate(*counts).low, Rate(*counts).high) == pytest.approx(tuple(wilson), abs=1e-4)


def test_no_runs_say_nothing():
    assert (Rate(0, 0).value, Rate(0, 0).low, Rate(0, 0).high) == (0, 0, 1)


@given(RATES)
def test_runs_to_see_is_the_fewest_that_make_silence_unlikely(rate):
    runs = runs_to_see(rate)
    assert (1 - rate) ** runs < 0.01 <= (1 - rate) ** (runs - 1) + 1e-12


@given(st.integers(2, 20), st.integers(0, 200), RATES)
def test_the_chance_of_a_streak_is_the_binomial_tail_given_one_failure(failures, passes, rate):
    law = stats.binom(failures + passes, rate)
    assert chance_of_as_many(failures, failures + passes, rate) == pytest.approx(
        law.sf(failures - 1) / law.sf(0)
    )
