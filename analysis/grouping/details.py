"""Finds the lines further down a message that carry the cause, below an opening that is always the same."""

import re

from analysis.grouping.messages import mask_message

# An error that the message quotes, as that of a child process or of one of several soft assertions:
# NameError: name 'colums' is not defined
# fatal: repository not found
_QUOTED_ERROR = re.compile(r"(?:[\w.$]*(?:Error|Exception|Failure)|error|fatal|panic): ")

# Playwright's call log opens with what it was looking for:
#   - waiting for getByRole('button', { name: 'Pay' })
_CALL_LOG_HEADINGS = ("Call log:", "=========================== logs ")
_TARGET = re.compile(r"(?:- )?(?P<target>(?:waiting for|navigating to|→) .*)")
# Why it couldn't act on the element. Being unstable or detached is only a passing state.
#   - <div>Loading</div> intercepts pointer events
_OBSTACLE = re.compile(
    r"element is (?:not (?:visible|enabled|editable)|outside of the viewport)|intercepts pointer events"
)


def find_details(message: str) -> tuple[str, ...]:
    """Returns those lines, masked."""
    if "\n" not in message:
        return ()
    lines = [line.strip() for line in message.split("\n")]
    quoted_errors = {mask_message(line) for line in lines[1:] if _QUOTED_ERROR.match(line)}
    return (*_call_log_details(lines), *sorted(quoted_errors))


def _call_log_details(lines: list[str]) -> list[str]:
    """Returns the first thing that Playwright waited for, and the last that stood in its way."""
    target = ""
    obstacle = ""
    in_call_log = False
    for line in lines:
        if not in_call_log:
            in_call_log = line.startswith(_CALL_LOG_HEADINGS)
            continue
        target_match = _TARGET.match(line)
        if target_match and not target:
            target = mask_message(target_match["target"])
        obstacle_match = _OBSTACLE.search(line)
        if obstacle_match:
            obstacle = obstacle_match[0]
    return [detail for detail in (target, obstacle) if detail]
