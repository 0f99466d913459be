import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.stats.circumstances import JobEnvironment, Span, _others_under_way, find_candidates
from analysis.stats.hints import chance_of_link, find_hints
from analysis.stats.jobs import JobRun
from analysis.stats.observations import Observation, while_it_flaked
from analysis.stats.order import order_candidates, sample_for_order

VARIANTS = ("test (ubuntu, 3.11)", "test (ubuntu, 3.12)", "test (windows, 3.11)")


def observation(environment, flaked):
    at, variant = environment.finished, VARIANTS.index(environment.variant)
    return Observation(
        JobRun(0, "", variant, environment.run, 1, at, at, "", "main", at // 3600, True, ""), flaked, flaked
    )


def environments(rng, runs=300):
    """A run an hour. Linux jobs run on four runners, two to a host; Windows ones are hosted."""
    for run in range(runs):
        for variant in VARIANTS:
            number, start = rng.randrange(4), run * 3600 + 1000 * VARIANTS.index(variant)
            machine = (
                (f"GitHub Actions {number}", "vm")
                if "windows" in variant
                else (f"r{number}", f"h{number // 2}")
            )
            yield JobEnvironment(
                str(run), start, start + 300, "ci", variant, *machine, image=rng.choice("ab")
            )


def hints(rate, seed=1, change=lambda environment, flaked: environment):
    """Every third hour another run is under way, and in every other one of those it uses the hosts."""
    rng = random.Random(seed)
    drawn = [(each, rng.random() < rate(each)) for each in environments(rng)]
    environment_of = {observation(each, flaked): change(each, flaked) for each, flaked in drawn}
    observations = while_it_flaked(list(environment_of))
    others = [Span(f"other {hour}", hour * 3600 - 60, hour * 3600 + 2500) for hour in range(0, 300, 3)]
    own = [Span(each.run, each.started, each.finished) for each in environment_of.values()]
    hosts = {"h0": others[::2], "h1": others[::2]}
    return find_hints(
        observations, find_candidates([environment_of[each] for each in observations], others + own, hosts)
    )


def named(found):
    return [(hint.factor, hint.value) for hint in found]


@pytest.mark.parametrize(
    ("is_exposed", "expected"),
    [
        (lambda it: "windows" in it.variant, ("os", "windows")),
        (lambda it: "3.12" in it.variant, ("matrix", "3.12")),
        (lambda it: it.runner == "r2", ("runner", "r2")),
        (lambda it: it.image == "b", ("image", "b")),
        (lambda it: int(it.run) % 3 == 0, ("concurrency", "other runs")),
        (lambda it: int(it.run) % 6 == 0 and "ubuntu" in it.variant, ("shared_host", "another job")),
    ],
)
def test_the_planted_cause_is_found_and_what_merely_goes_with_it_is_not(is_exposed, expected):
    assert named(hints(lambda it: 0.4 if is_exposed(it) else 0.005)) == [expected]


def test_two_causes_are_both_found():
    found = hints(lambda it: 0.5 * (it.image == "b" and "windows" in it.variant))
    assert sorted(named(found)) == [("image", "b"), ("os", "windows")]


def test_a_hint_shows_its_counts_within_the_variants_that_flake():
    found = hints(lambda it: "windows" in it.variant and int(it.run) % 3 == 0)
    sentence = next(hint.sentence for hint in found if hint.factor == "concurrency")
    assert (
        sentence
        == "It flaked in 100% of 100 runs while other runs were under way, and in 0% of 198 otherwise."
    )


def test_a_flake_of_pure_chance_gets_no_hint():
    assert [seed for seed in range(25) if hints(lambda it: 0.06, seed)] == []


def test_a_hosted_runners_name_means_nothing():
    assert "runner" not in dict(named(hints(lambda it: 0.5 * (it.runner == "GitHub Actions 1"))))


def test_an_image_is_not_blamed_for_arriving_in_a_bad_week():
    def upgraded(environment, _):
        return environment._replace(image="new" if int(environment.run) >= 150 else "old")

    assert hints(lambda it: 0.3 if int(it.run) >= 190 else 0.02, change=upgraded) == []


def test_a_job_that_hangs_is_not_blamed_on_the_runs_that_it_outlasts():
    def hanging(environment, flaked):
        return environment._replace(finished=environment.finished + 3 * 3600 * flaked)

    assert hints(lambda it: 0.1, change=hanging) == []


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=40))
def test_in_one_stratum_the_chance_is_fishers(pairs):
    flaked, exposed = np.array(pairs).T
    runs, flakes, present, both = len(pairs), flaked.sum(), exposed.sum(), (flaked & exposed).sum()
    ways = sum(math.comb(present, k) * math.comb(runs - present, flakes - k) for k in range(both, flakes + 1))
    expected = ways / math.comb(runs, flakes) if both * runs > flakes * present else 1
    assert chance_of_link(flaked, exposed.astype(np.int8), np.zeros(runs, np.int64)) == pytest.approx(
        expected
    )


def order_hints(fails_after, seed=1):
    rng, observations, orders = random.Random(seed), [], []
    for run in range(300):
        order = rng.sample(range(200), 200)
        orders.append(order[: order.index(0)])
        observations.append(
            observation(JobEnvironment(str(run), 0, run, "ci", VARIANTS[0]), fails_after(orders[-1], rng))
        )
    earlier = {index: np.array(orders[index], np.int64) for index in sample_for_order(observations)}
    return find_hints(observations, list(order_candidates(observations, earlier, "test_{}".format).values()))


def test_a_polluter_is_singled_out_among_shuffled_tests():
    [hint] = order_hints(lambda before, rng: 42 in before and rng.random() < 0.6)
    assert (hint.factor, hint.value) == ("order", "test_42")
    assert hint.sentence.startswith("It ran after test_42 in")


def test_shuffling_alone_gives_no_order_hint():
    assert [seed for seed in range(8) if order_hints(lambda _, rng: rng.random() < 0.1, seed)] == []


SPANS = st.lists(
    st.builds(
        lambda owner, start, length: Span(owner, start, start + length),
        st.sampled_from("abc"),
        st.integers(0, 12),
        st.integers(0, 5),
    ),
    max_size=12,
)


@given(SPANS, SPANS)
def test_overlaps_counted_in_bulk_are_those_counted_one_by_one(windows, spans):
    def meet(one, other):
        return one.owner != other.owner and one.started <= other.finished and other.started <= one.finished

    one_by_one = [sum(meet(window, span) for span in spans) for window in windows]
    assert _others_under_way(windows, spans).tolist() == one_by_one
