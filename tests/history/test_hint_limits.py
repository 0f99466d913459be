from history.queries.insights.causes import count_shards
from history.queries.insights.subject import SubjectHistory
from tests.builders import TIMEOUT


def test_a_run_with_only_some_of_its_shards_does_not_hide_how_many_there_are(history):
    shards = {f"test (shard {number}/3)": {} for number in (1, 2, 3)}
    flaked = {"test (shard 1/3)": {"test_pay": TIMEOUT}}
    history.main(jobs=shards | flaked | {"lint": {}})
    history.main(jobs=flaked)
    history.summarise()
    failures = SubjectHistory(history.repository, history.test()).observations.failures
    assert (count_shards(failures), count_shards(failures[-1:])) == (3, 1)
