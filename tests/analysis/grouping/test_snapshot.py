"""Pins what the rules make of the sample failures. Run this file as a script to write the snapshot anew."""

import json
from pathlib import Path

from analysis.grouping import VERSION, compute_signature
from analysis.results import Cause, Failure, TestName

SAMPLES = Path(__file__).parents[2] / "fixtures" / "failures"
SNAPSHOT = SAMPLES / "snapshot.json"


def snapshot():
    samples = {}
    for path in sorted(SAMPLES.glob("*.txt")):
        signature = compute_signature(
            Failure(TestName("sample", "sample"), Cause.TEST, path.read_text("utf-8"))
        )
        samples[path.stem] = {
            "title": signature.title,
            "parts": [f"{label}: {value}" for label, value in signature.parts],
            "fingerprint": signature.fingerprint,
            "cluster_keys": " ".join(signature.cluster_keys),
            "neighbour_keys": " ".join(signature.neighbour_keys),
        }
    return {"version": VERSION, "samples": samples}


def test_the_rules_give_what_they_gave_before():
    assert snapshot() == json.loads(SNAPSHOT.read_text("utf-8")), (
        "If a rule changed, raise analysis.grouping.VERSION so that stored failures are regrouped. "
        "Then run: python -m tests.analysis.grouping.test_snapshot"
    )


if __name__ == "__main__":
    SNAPSHOT.write_text(json.dumps(snapshot(), indent=2, ensure_ascii=False) + "\n", "utf-8")
