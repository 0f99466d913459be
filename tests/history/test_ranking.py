"""Suspect commits, ranked by what they touched."""

from dataclasses import replace

import pytest

from history.queries import insights
from history.queries.window import Scope
from tests.builders import KEY_ERROR, History, diff

pytestmark = pytest.mark.django_db


def break_main(*diffs):
    """Land a commit for each diff, and fail on the last. Returns the history and the commits."""
    history = History()
    history.main(times=2)
    shas = [history.commit() for _ in diffs]
    for sha, changes in zip(shas, diffs, strict=True):
        if changes:
            history.touched(sha, changes)
    history.main({"test_pay": KEY_ERROR}, sha=shas[-1])
    history.main({"test_pay": KEY_ERROR}, times=2)
    history.summarise()
    return history, shas


def ranking_of(history):
    return insights.of_test(history.test(), Scope(history.repository)).suspect_ranking


def test_the_nearest_comes_first_and_the_unknown_before_the_unrelated(client, settings):
    settings.PUBLIC = True
    partial = replace(diff("docs/a.md"), is_complete=False)
    history, shas = break_main(diff("shop/gateway.py"), None, partial, diff("web/app.js"), diff("README.md"))
    url = f"/api/v1/repos/acme/shop/tests/{history.test().pk}"

    answer = client.get(url).json()

    assert answer["suspect_commits"] == shas
    assert [shas.index(suspect["commit"]) for suspect in answer["ranked_suspects"]] == [0, 2, 1, 3, 4]
    assert answer["ranked_suspects"][0]["file"] == "shop/gateway.py"
    assert answer["why_first"] == (
        f"Look at {shas[0][:7]} first. It changed shop/gateway.py, which is in this trace. "
        "No other comes as near, as far as we know."
    )
    page = client.get(f"/r/acme/shop/tests/{history.test().pk}/insights").text
    assert answer["why_first"] in page
    assert page.index("web/app.js") < page.index("README.md")


@pytest.mark.parametrize(
    "paths, first, words",
    [
        (["shop/gateway.py", "shop/gateway.py"], 1, "It ties with 1 other commit, but it is the newest."),
        (["web/app.js", "README.md"], 0, "None is known to have changed a file with a link"),
        ([None, "README.md"], 0, "We don't know all that it changed."),
    ],
)
def test_it_says_why_the_first_is_first(paths, first, words):
    history, shas = break_main(*(path and diff(path) for path in paths))
    ranking = ranking_of(history)
    assert ranking.suspects[0].commit.sha == shas[first]
    assert words in ranking.sentence


def test_without_diffs_there_is_no_ranking():
    history, _ = break_main(None, None)
    assert ranking_of(history) is None
