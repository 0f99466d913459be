from dashboard.templatetags.formatting import difference_from
from history.models import FailureMode, Fingerprint


def mode(title, *further_parts):
    parts = [["frame", "request in channel.py"], *further_parts]
    return FailureMode(fingerprint=Fingerprint(title=title, parts=parts))


def test_two_ways_of_failing_that_look_alike_say_how_they_differ():
    modes = [mode("Closed", ["called from", "run in worker.py"]), mode("Closed"), mode("Refused")]
    assert [difference_from(one, modes) for one in modes] == [
        "With “called from: run in worker.py”",
        "Without “called from: run in worker.py”",
        "",
    ]
