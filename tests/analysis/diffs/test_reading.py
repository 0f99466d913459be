"""Reading unified diffs and GitHub's lists of files. The fixtures are one commit, as git printed it."""

import difflib
import random
from pathlib import Path

import pytest

from analysis import limits
from analysis.diffs import ChangedFile, Diff, FileStatus, NotADiff, combine, read_diff, read_github_files
from analysis.diffs.packing import pack_files, unpack_files
from tests.builders import diff, unified_diff
from tests.fake_github.diffs import entries

FIXTURES = Path(__file__).parents[2] / "fixtures" / "diffs"
GIT_DIFF = (FIXTURES / "git.diff").read_bytes()


def by_path(changes):
    return {file.path: file for file in changes.files}


@pytest.mark.parametrize("name", ["git.diff", "no-prefix.diff", "mail.patch"])
def test_every_kind_of_file_that_git_shows(name):
    changes = read_diff((FIXTURES / name).read_bytes())
    files = by_path(changes)

    assert changes.is_complete
    assert {path: file.status for path, file in files.items()} == {
        **dict.fromkeys(["cart.py", "dos.txt", "link", "logo.png", "q.sql", "run.sh"], "modified"),
        **dict.fromkeys(["copy.py", "empty.py", 'say "hi".txt'], "added"),
        **dict.fromkeys(["new dir/new name.py", "thé.py"], "renamed"),
        "gone.txt": "removed",
    }
    assert [files["cart.py"].follow_line(line) for line in (1, 2, 19, 20, 21)] == [1, 3, 20, None, 21]
    assert (files["thé.py"].old_path, files["thé.py"].is_edited) == ("café.py", True)
    assert (files["new dir/new name.py"].old_path, files["new dir/new name.py"].hunks) == ("old name.py", ())
    assert (files["logo.png"].hunks, files["dos.txt"].follow_line(2)) == (None, 3)
    assert unpack_files(pack_files(changes.files)) == changes.files


@pytest.mark.parametrize(
    "content",
    [
        GIT_DIFF.replace(b"\n", b"\r\n"),
        GIT_DIFF.replace(b"\n", b" \n"),
        GIT_DIFF.decode().encode("utf-16"),
        GIT_DIFF.decode().encode("utf-8-sig"),
        b"".join(b"\x1b[1m%s\x1b[m\n" % line for line in GIT_DIFF.split(b"\n")[:-1]),
    ],
    ids=["crlf", "spaces", "utf-16", "bom", "colour"],
)
def test_a_diff_reads_the_same_however_a_shell_saved_it(content):
    assert read_diff(content) == read_diff(GIT_DIFF)


@pytest.mark.parametrize("seed", range(30))
def test_every_line_that_stays_is_followed_there_and_back(seed):
    chance = random.Random(seed)
    before = [f"line {number}" for number in range(60)]
    after = list(before)
    for number in range(chance.randint(1, 8)):
        start = chance.randint(0, len(after))
        new_lines = [f"-- new {number} {line}" for line in range(chance.randint(0, 3))]
        after[start : start + chance.randint(1, 3) * chance.randint(0, 1)] = new_lines
    after.insert(chance.randint(0, len(after)), "++ so that something changes")
    text = "\n".join(difflib.unified_diff(before, after, "a/f", "b/f", n=seed % 4, lineterm=""))

    [file] = read_diff(text.encode()).files
    [from_github] = read_github_files([{"filename": "f", "patch": text.split("\n", 2)[2]}], True).files

    assert file == from_github
    for source, target, change in [(before, after, file), (after, before, file.reversed())]:
        for number, line in enumerate(source, start=1):
            assert change.follow_line(number) == (target.index(line) + 1 if line in target else None)


def test_a_diff_that_is_cut_off_inside_a_file_is_incomplete():
    for end in (b"+inserted", b"+++ b/cart.py\n", b"--- a/cart.py\n", b"diff --git a/copy.py"):
        content = GIT_DIFF.replace(b"a/source.py", b"a/copy.py")
        assert not read_diff(content[: content.index(end) + len(end)]).is_complete


def test_an_empty_diff_is_unknown_and_other_text_is_refused():
    assert read_diff(b"\n").is_unknown
    assert read_github_files([], is_complete=True).is_unknown
    for text in (b"cart.py\nshop.py\n", b"--- FAIL: TestPay (0.00s)\n", b"\x1f\x8b\x08\0"):
        with pytest.raises(NotADiff):
            read_diff(text)


def test_past_the_limits_we_know_less(monkeypatch):
    monkeypatch.setattr(limits, "DIFF_FILES", 3)
    monkeypatch.setattr(limits, "DIFF_LINES", 8)
    changes = diff("a", "b", "c", "d")
    assert [file.hunks is not None for file in changes.files] == [True, True, False]
    assert not changes.is_complete


def test_a_move_without_a_patch_is_believed_only_in_a_small_reply():
    move = {"new.py": ("a", "a", "old.py")}
    large = {"large.py": (None, "line\n" * 20_000)}
    assert read_github_files(entries(move.items()), True).files[0].hunks == ()
    assert read_github_files(entries((large | move).items()), True).files[1].hunks is None


def test_secrets_in_names_are_redacted():
    token = "ghp_" + "a1B2" * 9
    text = unified_diff({f"{token}/a.test.js": (None, f'it("takes {token}", () => {{}})')})
    assert token not in repr(read_diff(text.encode()))


@pytest.mark.parametrize(
    "printed, expected",
    [
        ("tests/test_pay.py", ["tests/test_pay.py", "api/tests/test_pay.py"]),
        ("/home/runner/work/shop/shop/api/tests/test_pay.py", ["api/tests/test_pay.py"]),
        ("D:\\a\\shop\\shop\\tests\\test_pay.py", ["tests/test_pay.py"]),
        ("other/tests/test_pay.py", []),
        ("s/test_pay.py", []),
        ("api.tests.test_pay", ["api/tests/test_pay.py"]),
        ("org.acme.Cart$Item", ["src/main/java/org/acme/Cart.java"]),
        ("org.other.Cart", []),
        ("Cart.java", ["src/main/java/org/acme/Cart.java"]),
        ("github.com/acme/shop/pay/pay.go", ["pay/pay.go"]),
    ],
)
def test_a_printed_name_finds_its_files(printed, expected):
    changes = diff(
        "tests/test_pay.py", "api/tests/test_pay.py", "src/main/java/org/acme/Cart.java", "pay/pay.go"
    )
    assert [file.path for file in changes.files_at(printed)] == expected


def test_diffs_add_up():
    move = Diff((ChangedFile("new.py", "once.py", FileStatus.RENAMED, hunks=()),), is_complete=True)
    total = combine([diff("once.py", "twice.py"), diff("twice.py"), move])

    files = by_path(total)
    assert (files["new.py"].old_path, files["new.py"].follow_line(5)) == ("once.py", 5)
    assert (files["twice.py"].hunks, total.is_complete) == (None, True)
    assert not combine([move, Diff()]).is_complete
