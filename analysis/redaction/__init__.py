"""Takes secrets out of text before it is kept. See docs/reference/secrets.md.

`rules.py` and `vendors.py` list what counts as a secret, and `private_keys.py` finds keys. After adding a
rule, add a migration like history's `redact_again`, so that it is applied to stored text too.
"""

from analysis.redaction.matching import REDACTED, RuleSet, replace_spans
from analysis.redaction.private_keys import redact_private_keys
from analysis.redaction.rules import RULES

__all__ = ["REDACTED", "redact", "redact_start"]

# Taking one secret out may uncover another that was written right against it.
_MOST_PASSES = 4
# No rule reads further than this past the start of a secret to recognise it.
_LONGEST_LOOKAHEAD = 4096

_RULE_SET = RuleSet(RULES)


def redact(text: str) -> str:
    """Return the text with `[redacted]` for each secret, and without NULs, which PostgreSQL cannot store."""
    text = text.replace("\0", "")
    if "\n" in text or "PRIVATE KEY" in text:
        text = redact_private_keys(text)
    for _ in range(_MOST_PASSES):
        secrets = _RULE_SET.find_secrets(text)
        if not secrets:
            break
        text = redact_private_keys(replace_spans(text, secrets))
    return text


def redact_start(text: str, characters: int) -> str:
    """Return the first characters of the text, redacted. Cutting first could leave half a secret unseen."""
    return redact(text[: characters + _LONGEST_LOOKAHEAD])[:characters]
