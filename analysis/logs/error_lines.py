"""Tells error lines from others by their wording, for output that matches no known pattern."""

import re

_CHARACTERS_SEARCHED = 500  # of a line

_ERROR_WORDS = re.compile(
    r"(?i)\b(?:fatal|panic|fail(?:ed|ure|s)?|cannot|can't|could not|couldn't|unable to|not found|no such"
    r"|denied|invalid|missing|err!|segmentation fault|aborted)|error\b|exception\b"
)
# What make, npm, Maven and the like print when something that they ran has failed:
# make: *** [Makefile:4: test] Error 1
_BOILERPLATE = re.compile(
    r"(?i)exit(?:ed)? (?:with )?(?:code|status)|non-zero (?:exit|code)|^g?make(?:\[\d+\])?: |elifecycle"
    r"|^npm (?:err!|error)(?:$| (?:a complete log|code \d|path |command |errno|workspace|location| +/))"
    r"|^info (?:visit|if you think)|build fail(?:ed|ure)|evaluation failed|: fail code|\b0 (?:errors|fail)"
    r"|^(?:\[error\]|error:) *(?:$|to see|re-run|for more|(?:-> )?\[help|after correct|mvn )"
    r"|failures:? +0$"
)


def is_boilerplate(line: str) -> bool:
    """Return True if the line only says that something failed, and not what."""
    return bool(_BOILERPLATE.search(line[:_CHARACTERS_SEARCHED]))


def looks_like_error(line: str) -> bool:
    return bool(_ERROR_WORDS.search(line[:_CHARACTERS_SEARCHED])) and not is_boilerplate(line)


def last_error_line(lines: list[str]) -> str:
    """Return the last line that looks like an error, or else the very last."""
    for line in reversed(lines):
        if looks_like_error(line):
            return line
    return lines[-1]
