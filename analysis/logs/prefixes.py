"""Takes off what containers and task runners put before each line of a program's output."""

import re

_MOST_LEARNED = 64

_CERTAIN = (
    r"#\d++ \d++\.\d++(?: |(?=\n))"  # BuildKit: "#19 11.02 "
    r"|\((?:\w++ )?pid=\d++(?:, ip=[\d.]++)?\) "  # Ray: "(Worker pid=478) "
)
# These look like ordinary text, so one counts only once it has stood alone on a line, where
# the program printed an empty one, or before several lines in a row.
_POSSIBLE = (
    r"\[(?!(?:gw\d+|info|warn|warning|error|debug|trace|success|notice|command|main)\])[a-z\d][\w@/:.-]*+\]"
    r"|(?!at )[a-z@][\w@/.-]*+(?:"
    r" ++\|"  # compose: "web-1  | "
    r"|:[a-z][\w:-]*+(?<=:)"  # Turborepo: "web:test: "
    r"| (?:test|build|lint|check)[\w:-]*+(?<=:)"  # pnpm: "packages/web test: "
    r")"
)
_LERNA = r"@[\w.-]++/[\w.-]++:"  # "@shop/web: "
_NEW = re.compile(
    rf"\n(?:(?P<certain>{_CERTAIN})"
    rf"|(?P<prefix>{_POSSIBLE}|{_LERNA})(?= ?\n|(?: [^\n]*+\n(?P=prefix)){{4}} ))",
    re.ASCII,
)


class Prefixes:
    def __init__(self) -> None:
        self._learned: set[str] = set()
        self._known: re.Pattern[str] | None = None

    def strip(self, block: str) -> str:
        block += "\n"
        if self._known:
            block = self._known.sub("\n", block)
        if len(self._learned) < _MOST_LEARNED and (new := self._new_in(block)):
            self._learned |= new
            self._known = re.compile(rf"\n(?:{'|'.join(sorted(self._learned))})", re.ASCII)
            block = self._known.sub("\n", block)
        return block[:-1]

    def _new_in(self, block: str) -> set[str]:
        prefixes = dict.fromkeys(prefix for _, prefix in _NEW.findall(block) if len(prefix) < 100)
        patterns = [rf"{re.escape(prefix)}(?: |(?=\n))" if prefix else _CERTAIN for prefix in prefixes]
        return set(patterns[:_MOST_LEARNED]) - self._learned
