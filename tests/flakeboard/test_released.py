"""What any release stored opens whole. Never change a database here, nor what is expected of it."""

import gzip

import pytest

from tests.builders import KEY_ERROR
from tests.flakeboard.released import FOLDER, SECRET_KEY


def open_database(instance, release):
    packed = (FOLDER / f"{release}.sqlite3.gz").read_bytes()
    (instance.home / "flakeboard.sqlite3").write_bytes(gzip.decompress(packed))
    instance.environment["FLAKEBOARD_SECRET_KEY"] = SECRET_KEY
    instance.run("login")  # any command migrates


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_released_database_opens_whole(instance, release):
    open_database(instance, release)

    contents, flake = instance.evaluate("[contents(), strike_again()]", "tests.flakeboard.released")
    assert contents == {
        "verdicts": ["new", "new", "known_flake", "known_flake"],
        "tests": {
            "test_pay": ["flaky", 3, 12],
            "test_cart": ["healthy", 0, 12],
            "test_old": ["healthy", 0, 0],
        },
        "is the same when derived again": True,
        "failure": [KEY_ERROR, True],
        "tries": [[0, 0, 2], [0.25, 0.25, 0.25]],
        "triage": ["The gateway is slow.", "Slow gateway"],
        "quarantine": ["@acme/payments", 1],
        "password opens": True,
        "token opens": True,
        "credential": "stored-token",
        "published": [77, "Said."],
        "waiting upload goes in": True,
    }
    assert flake == {
        "verdict": "known_flake",
        "is quarantined": True,
        "cluster": [True, "Slow gateway"],
        "note": "The gateway is slow.",
    }


def test_what_0_2_0_was_first_to_store_opens_too(instance):
    open_database(instance, "0.2.0")

    assert instance.evaluate("read_what_0_2_stored()", "tests.flakeboard.released_0_2") == {
        "diff": ["shop/gateway.py"],
        "leans": {"test_pay": "unclear", "test_cart": "yours"},
        "channel": ["Payments", "https://hooks.example.com/ci", ["test.flaky"], ["@acme/payments"], True],
        "personal token opens": "admin",
        "provider": ["oidc", "client-secret", ["example.com"]],
        "issue": [12, "Slow gateway"],
        "queue entry": [1, True],
        "repeats": ["test_pay", 141],
    }
