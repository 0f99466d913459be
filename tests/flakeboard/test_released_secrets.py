"""Secrets that a release stored are gone after an upgrade, and what it had learned is not."""

import gzip

from tests.flakeboard.released_secrets import DATABASE, MARK

MODULE = "tests.flakeboard.released_secrets"
AFTER_ANOTHER_REPORT = {
    "verdicts": ["known_flake", "new"],
    "test": [2, "test_auth[admin-[redacted]]", 2],
    "is quarantined": True,
    "variants": 2,
    "cluster": 1,
    "comments to edit": [2],  # the only pull request that has one
}


def test_a_worker_redacts_and_regroups_with_no_command(instance):
    database = instance.home / "flakeboard.sqlite3"
    database.write_bytes(gzip.decompress(DATABASE.read_bytes()))
    assert MARK.encode() in database.read_bytes()
    instance.serve()
    instance.wait_until(lambda: instance.evaluate("is_regrouped()", MODULE))
    for page in ("tests", "tests/2", "clusters/1", "failures/1", "pulls/1", "pulls/2"):
        assert MARK not in instance.get(f"/r/acme/shop/{page}").text.lower()
    instance.stop()
    assert instance.evaluate("columns_with_secrets()", MODULE) == []


def test_a_restored_backup_has_no_secret_and_keeps_its_flake(instance, tmp_path):
    check_restore(instance, tmp_path)


def test_so_does_one_restored_to_postgresql(instance, database_url, tmp_path):
    instance.environment["DATABASE_URL"] = database_url
    check_restore(instance, tmp_path)


def check_restore(instance, folder):
    (folder / "backup").write_bytes(gzip.decompress(DATABASE.read_bytes()))
    instance.run("restore", folder / "backup")
    secrets, after = instance.evaluate("[columns_with_secrets(), after_another_report()]", MODULE)
    assert secrets == []
    assert after == AFTER_ANOTHER_REPORT
