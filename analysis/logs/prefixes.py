"""Takes off what containers and task runners put before each line of a program's output."""

import re

_MAX_PREFIXES = 64
_MAX_PREFIX_CHARACTERS = 100

# These can be nothing but prefixes.
_CERTAIN = (
    r"#\d++ \d++\.\d++(?: |(?=\n))"  # BuildKit: "#19 11.02 "
    r"|\((?:\w++ )?pid=\d++(?:, ip=[\d.]++)?\)(?: |(?=\n))"  # Ray: "(Worker pid=478) "
)
# These look like ordinary text, so one counts only once it has stood alone on a line, where
# the program printed an empty one, or before several lines in a row.
_POSSIBLE = (
    r"\[(?!(?:gw\d+|info|warn|warning|error|debug|trace|success|notice|command|main)\])[a-z\d][\w@/:.-]*+\]"
    # The line above is for concurrently, "[web] ", and leaves out log levels.
    r"|(?!at )[a-z@][\w@/.-]*+(?:"
    r" ++\|"  # compose: "web-1  | "
    r"|:[a-z][\w:-]*+(?<=:)"  # Turborepo: "web:test: "
    r"| (?:test|build|lint|check)[\w:-]*+(?<=:)"  # pnpm: "packages/web test: "
    r")"
)
_LERNA = r"@[\w.-]++/[\w.-]++:"  # "@shop/web: "
_NEW_PREFIX = re.compile(
    rf"\n(?:(?P<certain>{_CERTAIN})"
    rf"|(?P<prefix>{_POSSIBLE}|{_LERNA})(?= ?\n|(?: [^\n]*+\n(?P=prefix)){{4}} ))",
    re.ASCII,
)


class PrefixRemover:
    """Learns a log's prefixes as it goes, and removes them from that block on."""

    def __init__(self) -> None:
        self._prefix_patterns: set[str] = set()
        self._any_known_prefix: re.Pattern[str] | None = None

    def remove(self, block: str) -> str:
        """Return the block without prefixes. A newline precedes each of its lines."""
        block += "\n"  # so that the last line ends like the others
        if self._any_known_prefix:
            block = self._any_known_prefix.sub("\n", block)
        if len(self._prefix_patterns) < _MAX_PREFIXES:
            new_patterns = _find_prefix_patterns(block) - self._prefix_patterns
            if new_patterns:
                self._prefix_patterns |= new_patterns
                alternatives = "|".join(sorted(self._prefix_patterns))
                self._any_known_prefix = re.compile(rf"\n(?:{alternatives})", re.ASCII)
                block = self._any_known_prefix.sub("\n", block)
        return block[:-1]


def _find_prefix_patterns(block: str) -> set[str]:
    """Return a regular expression for each prefix in the block."""
    patterns = set()
    for match in _NEW_PREFIX.finditer(block):
        if match["certain"]:
            patterns.add(_CERTAIN)
        elif len(match["prefix"]) < _MAX_PREFIX_CHARACTERS:
            patterns.add(rf"{re.escape(match['prefix'])}(?: |(?=\n))")
        if len(patterns) == _MAX_PREFIXES:
            break
    return patterns
