"""Finds the programs that a shell script runs. It is no full parser: what it can't follow, it lists too."""

import re

# cat <<EOF … EOF
_HERE_DOCUMENT = re.compile(
    r"<<-? ?['\"]?(\w++)['\"]?([^\n]*+)\n.{0,4000}?^\s*+\1$", re.DOTALL | re.MULTILINE
)
# $(date) and `date`, which run even between double quotes
_SUBSTITUTION = re.compile(r"\$\((?!\()\s*+([^\s)]++)|(?<!\\)`([^\s`]++)[^`\n]*+`")
_QUOTED_OR_COMMENT = re.compile(r"""'[^']*+'|"(?>[^"\\]|\\.)*+"|(?<!\S)#[^\n]*+""", re.DOTALL)
# Syntax that holds a separator but starts no command, and what to put in its place.
_NOT_COMMANDS = (
    (re.compile(r"\\\n"), " "),  # a continued line
    (re.compile(r"\[\[.{0,2000}?\]\]", re.DOTALL), "test"),  # [[ a || b ]]
    (re.compile(r"\$\{[^{}]*+\}|\$\(\([^()]*+\)\)"), "$x"),  # ${name} and $((n + 1))
    (re.compile(r"=\([^()]*+\)"), "="),  # results=(a b)
    (re.compile(r">&\d"), ""),  # 2>&1
)
_SEPARATOR = re.compile(r"[\n;|&(){}]")
_KEYWORDS = {"if", "then", "elif", "else", "fi", "do", "done", "while", "esac", "!"}
_ASSIGNMENT = re.compile(r"\w++\+?=")


def programs_in(script: str) -> set[str]:
    """Return the first word of each command: {"test", "echo"} for `test -n "$A" || echo no`."""
    programs = set()
    for in_parentheses, in_backticks in _SUBSTITUTION.findall(script):
        programs.add(in_parentheses or in_backticks)

    script = _HERE_DOCUMENT.sub(r"\2", script)
    script = _QUOTED_OR_COMMENT.sub(_blank_out, script)
    for pattern, replacement in _NOT_COMMANDS:
        script = pattern.sub(replacement, script)
    for command in _SEPARATOR.split(script):
        for word in command.split():
            if word not in _KEYWORDS and not _ASSIGNMENT.match(word):
                programs.add(word)
                break
    return programs


def _blank_out(match: re.Match[str]) -> str:
    if match[0].startswith("#"):
        return ""
    return '""'
