from datetime import timedelta

from tests.builders import KEY_ERROR, trace


def test_each_way_of_failing_shows_its_latest_trace(history, see):
    history.now += timedelta(microseconds=123457)
    history.flake(text=trace("TimeoutError: no reply in 3s"), times=1, clean=1)
    history.pull(1, {"test_pay": KEY_ERROR})
    history.flake(text=trace("TimeoutError: no reply in 8s"), times=1, clean=1)
    test = history.test()

    page = see(f"/tests/{test.pk}")
    timeout, key_error = page.all("trace")
    assert timeout.endswith("TimeoutError: no reply in 8s")
    assert key_error.endswith("KeyError: 'rate'")
    assert page.link("Open this failure").endswith(f"/failures/{test.failures.latest('at').pk}")


def test_the_first_flake_is_not_called_the_first_failure(history, see):
    history.pull(1, {"test_pay": KEY_ERROR, "test_cart": KEY_ERROR})
    history.flake(times=1, clean=1)
    assert see(f"/tests/{history.test().pk}").stat("First flaked").endswith("on main")
    assert see(f"/tests/{history.test('test_cart').pk}").stat("First failed").endswith("in #1")


def test_a_broken_test_says_so_above_its_flake_rate_of_zero(history, see):
    history.main({"test_pay": KEY_ERROR}, times=4)
    [notice] = see(f"/tests/{history.test().pk}").all("notice")
    assert notice.startswith("This test fails steadily in code that is already merged")


def test_failures_that_may_have_been_deleted_are_not_denied(history, see):
    history.main()
    test = history.test()
    history.repository.pruned_before = (history.now - timedelta(days=1)).date()
    history.repository.save()
    assert "It hasn't failed in the runs that we keep" in see(f"/tests/{test.pk}").text
