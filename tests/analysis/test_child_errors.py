import pytest

from analysis.child_errors import find_child_error, is_about_a_process


@pytest.mark.parametrize(
    "error",
    [
        "fatal: repository not found",
        "export.py: error: unrecognized arguments: --all",
        "curl: (28) Operation timed out after 10 milliseconds",
        "export.sh: line 4: jq: command not found",
        "cat: prices.csv: No such file or directory",
    ],
)
def test_a_childs_error_is_found_among_its_other_output(error):
    assert find_child_error(["starting", error, "cleaning up: 3 files"]) == error
    assert find_child_error(["starting", "cleaning up: 3 files"]) == ""


def test_the_statement_that_failed_may_show_that_it_is_about_a_process():
    source = "        done = subprocess.run(command)\n>       self.assertEqual({}, 0)\n"
    assert is_about_a_process("AssertionError: 1 != 0", source.format("done.returncode"))
    assert not is_about_a_process("AssertionError: 1 != 0", source.format("len(rows)"))
