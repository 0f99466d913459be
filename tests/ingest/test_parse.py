import io
import json
import zipfile

import pytest
from django.core.management import CommandError, call_command

TRACE = 'Traceback (most recent call last):\n  File "shop/cart.py", line {}, in total\n    pay()\nKeyError: 1'


def report(name="total", line=3, tag="failure"):
    return (
        '<testsuite name="shop"><testcase classname="Cart" name="adds"/>'
        f'<testcase classname="Cart" name="{name}"><{tag}>{TRACE.format(line)}</{tag}></testcase></testsuite>'
    )


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.xml").write_text(report())
    (tmp_path / "b.xml").write_text(report("tax", line=9, tag="flakyFailure"))
    return tmp_path


def printed(capsys):
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_files_given_together_are_clustered_together(capsys):
    call_command("parse", "--json", "a.xml", "b.xml")
    first, second = printed(capsys)
    assert (first["file"], first["error"]) == ("a.xml", None)
    assert first["cases"] == {"passed": 1, "failed": 1, "skipped": 0}
    (failed,), (flaky,) = first["failures"], second["failures"]
    assert (failed["test"], failed["exception"], failed["cause"]) == ("Cart.total", "KeyError", "test")
    assert (failed["passed_on_retry"], flaky["passed_on_retry"]) == (False, True)
    assert failed["cluster"] == flaky["cluster"]


def test_an_archive_is_one_line_and_a_broken_member_spoils_no_other(capsys):
    with zipfile.ZipFile("all.zip", "w") as archive:
        archive.write("b.xml")
        archive.writestr("cut.xml", report()[:-5])
        archive.write("a.xml")
    with pytest.raises(CommandError, match="2 files could not be read"):
        call_command("parse", "--json", "all.zip", "missing.xml", "a.xml")
    packed, missing, sound = printed(capsys)
    assert packed["error"].startswith("all.zip/cut.xml: The report is truncated.")
    assert packed["cases"] == {"passed": 3, "failed": 1, "skipped": 0}
    assert [failure["file"] for failure in packed["failures"]] == ["all.zip/a.xml", "all.zip/b.xml"]
    assert "No such file" in missing["error"]
    assert sound["error"] is None


def test_a_folder_is_read_like_an_archive(folder, capsys):
    (folder / "coverage.xml").write_text("<coverage/>")
    (folder / "README.md").write_text(TRACE)
    call_command("parse", ".")
    out = capsys.readouterr().out
    assert out.startswith(".: 3 passed, 1 failed in 2 files\n  FAILED  Cart.total\n          KeyError: 1\n")
    assert "  FLAKY   Cart.tax (passed on try 2)\n" in out


def test_a_reports_text_cannot_drive_the_terminal(folder, capsys):
    hostile = "[bold]a\x1b]0;title\x07\x9b2J\u202e"
    (folder / "a.xml").write_text(report(hostile).replace("KeyError: 1", f"KeyError: {hostile}"), "utf-8")
    call_command("parse", "a.xml")
    out = capsys.readouterr().out
    assert "[bold]a" in out
    assert out.replace("\n", "").isprintable()


def test_a_narrow_encoding_loses_characters_and_not_the_output(folder):
    (folder / "a.xml").write_text(report("合計"), "utf-8")
    out = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    call_command("parse", "a.xml", stdout=out)
    assert b"FAILED  Cart.??" in out.buffer.getvalue()


def test_reruns_that_a_log_only_counts_are_shown(capsys, folder):
    (folder / "quiet.log").write_text("2 passed, 1 rerun in 0.02s\n")
    call_command("parse", "quiet.log")
    assert capsys.readouterr().out.splitlines() == [
        "quiet.log: at least 2 passed without being named",
        "  FLAKY   pytest ran a test again 1 time, but names it only with -rR or -v",
    ]
