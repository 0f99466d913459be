"""Masks what changes from run to run in the names that a runner makes up, so that each stays one test."""

import re

# Cart "before each" hook: login for "adds prices"
MOCHA_HOOK = re.compile(r'"(?:before|after) (?:all|each)" hook')
# What RSpec adds to its group's description for a one-liner: Cart is expected to eq 3
RSPEC_GENERATED_PART = re.compile(r" (?:is expected (?:not )?to |example at \./).*")

_VARYING_VALUES = re.compile(
    # #<Order id: 4711, created_at: …>. The class stays.
    r"(?<=#<)(?P<class_name>[A-Z]\w*+(?>::\w++)*+).*"
    # 2026-01-06 08:12:35.841230461 +0000, and Rails' Tue, 06 Jan 2026 08:12:35 UTC
    r"|(?:\d{4}-\d\d-\d\d|\w{3}, \d\d \w{3} \d{4})(?:[ T]\d\d:\d\d:\d\d(?:\.\d++)?)?"
    # A random token, a long fraction, or a large number that isn't round, such as a time in seconds
    r"|\b(?=[a-f]{0,20}+\d)[0-9a-f]{12,}+\b|\b\d++\.\d{5,}+|\b\d{9,}+\b|\b\d{5,}+(?<!00)\b"
)


def mask_generated_part(key: str, runner: str) -> str:
    if runner == "rspec":
        generated = RSPEC_GENERATED_PART.search(key)
        if generated:
            return key[: generated.start()] + _VARYING_VALUES.sub(r"\g<class_name>…", generated[0])
    elif runner == "mocha":
        hook = MOCHA_HOOK.search(key)
        if hook:  # Mocha adds the test that it was about to run, which may be any of the suite's
            return key[: hook.start()] + key[hook.start() :].partition(' for "')[0]
    return key
