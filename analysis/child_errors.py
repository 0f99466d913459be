"""Finds why a test's child process failed, in the stderr that pytest captured.

"Command returned non-zero exit status 1" reads the same whatever went wrong, so the child's own error
is added to the failure's text. Any other captured output is left out, since it differs from run to run.
"""

import re

from analysis.traces import Role, find_traces

STDERR_HEADING = " Captured stderr "  # between dashes, in the log
MAX_STDERR_LINES = 200  # only so many of the last lines are searched

# subprocess.CalledProcessError: Command 'export' returned non-zero exit status 1.
# assert 1 == 0 where 1 = CompletedProcess(…).returncode
_ABOUT_A_PROCESS = re.compile(r"(?i)subprocess|Process(?:Error|Pool)|return_?code|exit[_ ]?(?:code|status)")
# As pytest marks the statement that failed: >       self.assertEqual(done.returncode, 0)
_FAILED_STATEMENT = re.compile(r"^> .*", re.MULTILINE)
# fatal: repository not found
# export.py: error: no such option
# curl: (28) Operation timed out
# export.sh: line 4: jq: command not found
_ERROR_LINE = re.compile(
    r"(?:[\w./-]++: )?(?i:error|fatal): |curl: \(\d"
    r"|.*: (?:(?:command )?not found|No such file or directory|Permission denied|unbound variable)$"
)


def is_about_a_process(message: str, text: str) -> bool:
    """True if a failure's message, or the statement that failed, speaks of a child process."""
    return any(map(_ABOUT_A_PROCESS.search, [message, *_FAILED_STATEMENT.findall(text)]))


def find_child_error(stderr_lines: list[str]) -> str:
    """Returns the last uncaught trace, or else the last line that states an error, or else ""."""
    lines = stderr_lines[-MAX_STDERR_LINES:]
    for trace in reversed(find_traces("\n".join(lines))):
        if trace.role >= Role.UNCAUGHT:
            return "\n".join(lines[trace.first_line : trace.last_line + 1])
    for line in reversed(lines):
        if _ERROR_LINE.match(line):
            return line
    return ""


def find_child_error_in_report(system_err: str) -> str:
    """Does the same for a `<system-err>` that pytest wrote. Other runners' logs have no part to match it."""
    heading, *lines = system_err.split("\n")
    if " Captured Err " not in heading:
        return ""
    return find_child_error(lines)


def find_child_error_in_log(lines: list[str]) -> str:
    """Does the same for a piece of pytest's log that starts inside a failure."""
    stderr_lines = []
    is_stderr = False
    for line in lines:
        if line.startswith(("___", "===")):  # the next failure, or the summary
            break
        if line.startswith("-----"):
            is_stderr = STDERR_HEADING in line
        elif is_stderr:
            stderr_lines.append(line)
    return find_child_error(stderr_lines)
