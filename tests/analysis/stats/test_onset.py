import random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from analysis.stats.jobs import JobRun
from analysis.stats.observations import Observation
from analysis.stats.onset import Onset, find_onset
from analysis.stats.passes import Passes
from analysis.stats.rates import Rate
from analysis.stats.rise import find_rate_step
from analysis.stats.tries import PassedTry


def observation(commit, result=".", pull=None, **fields):
    """`result` is "." for a pass, "f" for a flake and "x" for any other failure."""
    change = f"pull {pull}" if pull else f"commit {commit}"
    job = JobRun(0, "test", 1, "", 1, commit, commit, "", "main", commit, not pull, change, pull, **fields)
    return Observation(job, result != ".", result == "f")


def on_main(results):
    return [observation(commit, result) for commit, result in enumerate(results)]


def onset(observations, merges=None, **options):
    failures = [observation for observation in observations if observation.failed]
    passes = [PassedTry(observation.job) for observation in observations if not observation.failed]
    return find_onset(failures, Passes.of(passes), range(1000), merges or {}, **options)


def find_rise(observations):
    flaked_at = [observation.job.finished for observation in observations if observation.flaked]
    passed_at = [observation.job.finished for observation in observations if not observation.failed]
    return find_rate_step(flaked_at, np.array(passed_at))


def chance(rng, runs, rate):
    return "".join("f" if rng.random() < rate else "." for _ in range(runs))


def test_a_breakage_began_after_the_last_pass():
    untested = [
        observation(0),
        observation(1),
        *(observation(commit, "x") for commit in (4, 5, 6)),
        observation(7),
    ]
    assert onset(untested) == Onset(2, 4)


def test_the_breakage_that_lasts_goes_before_an_old_one_and_before_flakes():
    assert onset(on_main("..xxx..f..xxxx")) == Onset(10, 10)


def test_what_failed_from_the_start_is_older_than_the_history():
    assert onset(on_main("xxxx")).first is None
    assert onset(on_main("....f.........f......f....")).first is None


def test_a_new_test_cannot_have_flaked_before_it_existed():
    observations = [
        observation(50 + commit, result) for commit, result in enumerate("....f.........f......f....")
    ]
    assert onset(observations, absent_at=49) == Onset(50, 54)


def test_the_range_holds_the_start_about_99_times_in_100():
    rng = random.Random(1)
    found = [onset(on_main("." * 400 + chance(rng, 200, 0.15))) for _ in range(200)]
    assert sum(each.first <= 400 <= each.last for each in found) >= 196
    assert sorted(each.last - each.first for each in found)[100] < 40


def test_passes_of_pull_requests_narrow_the_range_if_their_base_is_known():
    main = on_main("." * 300 + "f...." * 20)

    def width(**fields):
        pulls = [
            observation(
                commit, "f" if commit > 300 and commit % 5 == number else ".", commit * 3 + number, **fields
            )
            for commit in range(400)
            for number in (1, 2)
        ]
        found = onset(main + pulls)
        return found.last - found.first

    alone = onset(main)
    assert width() < (alone.last - alone.first) / 2 < width(knows_base=False) * 2
    assert width() < width(knows_base=False)


def test_a_changes_own_bug_is_not_the_start():
    main = on_main("." * 300 + "f...." * 20)
    assert onset([*main, observation(20, "x", pull=7)]) == onset(main)


def test_a_pull_request_that_flaked_first_is_itself_a_suspect():
    observations = [*on_main("." * 300 + "f...." * 20), observation(290, "f", pull=7)]
    assert onset(observations, {7: 297})[1:] == (290, 297)
    assert onset(observations, {7: 350})[1:] == (290, None)


def test_a_flake_of_one_unmerged_change_is_not_on_the_branch():
    assert onset([*on_main("....."), observation(3, "f", pull=7)]) is None


@given(st.text(".fx", max_size=60))
def test_the_range_ends_at_a_failure(results):
    found = onset(on_main(results))
    if set(results) <= {"."}:
        assert found is None
    else:
        assert results[found.last] != "."
        assert found.first is None or 0 < found.first <= found.last


def test_a_rise_is_dated_and_counted():
    rise = find_rise(on_main(("." * 50 + "f" + "." * 49) * 4 + ("f" + "." * 7) * 25))
    assert rise == (400, Rate(4, 400), Rate(25, 200))


def test_a_steady_or_falling_rate_shows_no_rise():
    rng = random.Random(2)
    assert sum(bool(find_rise(on_main(chance(rng, 400, 0.05)))) for _ in range(100)) <= 1
    assert find_rise(on_main(chance(rng, 200, 0.3) + chance(rng, 400, 0.01))) is None
