"""What tools print when they fail, and what each line says about the cause.

A sign is a phrase, sought in a line's lower case. In the table, "a|b" is two phrases, and a pair is
a phrase with a pattern that its line must match too.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from analysis.results import Cause


class Weight(Enum):
    MACHINE = auto()  # the machine or the network gave way
    FIRM = auto()  # the code or its pins are at fault, whatever else went wrong
    WEAK = auto()  # a tool gave up, perhaps because of something else


class Sign(NamedTuple):
    cause: Cause
    weight: Weight
    phrase: str
    pattern: re.Pattern[str] | None


def _signs(cause: Cause, weight: Weight, *entries: str | tuple[str, str]) -> Iterator[Sign]:
    for entry in entries:
        if isinstance(entry, str):
            yield from (Sign(cause, weight, phrase, None) for phrase in entry.split("|"))
        else:
            yield Sign(cause, weight, entry[0], re.compile(entry[1]))


_SERVER_ERROR = r"\b(?:50[0234]|429)\b"
_COMPILED = "cc?|cpp|cxx|cu|hh?|hpp|mm?|swift|java|scala|f90|zig|proto|dart|s"
_SOURCE = rf"^ *+(?:[\d.]++ |\[javac\] )?\S+\.(?:{_COMPILED}):\d"
_TOX_LINTER = r"(?:lint\w*|flake8|mypy|typ\w+|style|format|ruff|black|pep8|pre-commit)"

SIGNS = (
    *_signs(
        Cause.DISK,
        Weight.MACHINE,
        "no space left on device|not enough space on the disk|disk quota exceeded|database or disk is full",
        "you don't have enough free space in|you are running out of disk space",
    ),
    *_signs(
        Cause.OOM,
        Weight.MACHINE,
        "out of memory|outofmemoryerror|outofmemoryexception|cannot allocate memory|std::bad_alloc",
        "oomkilled|killed signal terminated program|gc overhead limit exceeded|allowed memory size of",
        "signal: killed|insufficient memory for the java runtime|paging file is too small",
        "signal: 9, sigkill|terminated with signal 9|java heap space|jvm heap space is exhausted",
        ("memoryerror", r"^[\w.]*memoryerror\b"),
        ("memory allocation of", r"bytes failed"),
        ("killed", r"^killed$|: line \d+: +\d+ killed |\*\*\* .{0,200} killed$"),
        (" 137", r"(?:exit(?:ed)?(?: with)? (?:code|status|value):?|error) 137\b"),
    ),
    *_signs(
        Cause.RUNNER,
        Weight.MACHINE,
        "pod failed to come online|the hosted runner encountered an error|was not acquired by runner",
        "runner has received a shutdown signal",
        ("lost communication with the server", r"runner"),
    ),
    *_signs(
        Cause.NETWORK,
        Weight.MACHINE,
        "could not resolve host|temporary failure in name resolution|temporary failure resolving|eai_again",
        "name or service not known|unable to resolve host address|unknownhostexception",
        "getaddrinfo enotfound|nodename nor servname provided|getaddrinfo failed|no such host",
        "network is unreachable|no route to host|connection reset|econnreset|etimedout|esockettimedout",
        "err_socket_timeout|socket hang up|read timed out|connection timed out|connect timed out",
        "tls handshake timeout|i/o timeout|remotedisconnected|remote end hung up unexpectedly",
        "fatal: early eof|error: rpc failed|remote host terminated the handshake|bad gateway",
        "service unavailable|gateway time-out|gateway timeout|too many requests|toomanyrequests",
        "api rate limit exceeded|couldn't connect to 'http|couldn't connect to server|failed to connect to",
        "client.timeout exceeded|request canceled while waiting for connection|incompleteread",
        "hash sum mismatch|trouble with your network connection|connection broken|connection failed [ip",
        "ssl_error_syscall|condahttperror: http 000|gnutls recv error|unexpected disconnect while reading",
        "request timeout: /|the operation has timed out|unable to connect to the remote server",
        "premature end of content-length|mirror sync in progress|gem::remotefetcher::unknownhosterror",
        "net::opentimeout|timeout was reached|could not resolve proxy|couldn't resolve host",
        "tls connection was non-properly terminated",
        "internal_error; received from peer|err_pnpm_fetch_5|err_pnpm_meta_fetch_fail",
        ("successful http response", rf"got {_SERVER_ERROR}"),
        ("error 5", r"error 50[0234]: [a-z]"),
        ("curl: (", r"curl: \((?:6|7|18|28|35|52|55|56|92)\)"),
        ("operation timed out", r"http|connect|request|download|caused by"),
        ("error: 5", _SERVER_ERROR),
        ("error: 429", _SERVER_ERROR),
        ("http", rf"(?:http error|http status|http response|http/[\d.]+|server error):? \(?{_SERVER_ERROR}"),
        ("status code", rf"status code(?: does not indicate success)?:? \(?{_SERVER_ERROR}"),
        ("response code", rf"response code:? {_SERVER_ERROR}"),
        ("responded with", rf"responded with:? {_SERVER_ERROR}"),
        ("500 internal server error", r"https?://|registry|unexpected"),
        ("connection refused", r"https://|:443\b"),
    ),
    *_signs(
        Cause.TIMEOUT,
        Weight.MACHINE,
        "timeout has been exceeded|timed out waiting for the condition|subprocess.timeoutexpired",
        (" 124", r"process completed with exit code 124|\*\*\* .{0,200} error 124$"),
    ),
    *_signs(
        Cause.DEPENDENCY,
        Weight.FIRM,
        "resolutionimpossible|conflicting dependencies|requires a different python|no solution found when",
        "version solving failed|pyproject.toml changed significantly|do not match the hashes from the",
        "could not open requirements file|packagesnotfounderror|unsatisfiableerror|resolvepackagenotfound",
        "could not solve for environment specs|is not a supported wheel on this platform",
        "invalid requirement:|code eresolve|code etarget|code e404|code eintegrity|code ebadengine",
        "code ebadplatform|can only install packages when|can only install with an existing package-lock",
        "no matching version found|err_pnpm_outdated_lockfile|err_pnpm_no_matching_version",
        "err_pnpm_lockfile|err_pnpm_fetch_404|lockfile needs to be updated",
        "lockfile would have been modified|couldn't find any versions for|is incompatible with this module",
        "lockfile had changes, but|dependencies lock file is not found|could not find artifact",
        "non-resolvable parent pom for unknown|was not found in any of the following sources",
        "failed to select a version for|no matching package named|needs to be updated but --locked",
        "missing go.sum entry|no required module provides package|updates to go.mod needed|unknown revision",
        "could not find gem|could not find compatible versions|your requirements could not be resolved",
        "unable to locate package|has no installation candidate|unmet dependencies|no available formula",
        "manifest unknown|pull access denied|unable to resolve action",
        "could not find a package configuration file|doesn't have a source distribution or wheel",
        "no candidates found|err_pnpm_unsupported_engine|err_pnpm_peer_dep|go.mod requires go >=",
        "cannot be built because it requires rustc|is not supported by the following package",
        "required by crate `|unable to select packages|could not find satisfied version for",
        "unable to find installation candidates|unable to cache dependencies|no match for argument:",
        "is not currently installed for this|is not allowed by the project|your lock file does not contain",
        "interpreternotfound|versionconflict: |distributionnotfound: |dependencyconvergence failed",
        ("is installed but", r"^error: .* is required"),
        ("with arch", r"version \S+ with arch \w+ not found"),
        ("failed to resolve source metadata", r"not found$"),
        ("could not find a version that satisfies", r"from versions: (?!none)"),
        ("lockfile at", r"needs to be updated"),
        ("error nu1", r"error nu1(?!301)\d\d\d"),
        ("was not found for", r"the version '"),
        ("> could not find ", r"find [\w.-]+:[\w.-]+:"),
        ("failed to fetch", r" 404 "),
    ),
    *_signs(
        Cause.DEPENDENCY,
        Weight.WEAK,
        "could not find a version that satisfies|no matching distribution found|could not install packages",
        "could not resolve dependencies|could not resolve all|could not transfer artifact",
        "non-resolvable parent pom|or one of its dependencies could not be resolved",
        "metadata-generation-failed|failed building wheel for",
        "getting requirements to build wheel did not run|modulenotfounderror",
        "an error occurred while installing|cannot load such file|err_module_not_found",
        "unable to fetch some archives|could not build wheels",
        ("cannot find module '", r"error: cannot find module '[^./]"),
        ("could not find ", r"could not find \w+ \(missing"),
    ),
    *_signs(
        Cause.LINT,
        Weight.FIRM,
        "would reformat|would be reformatted|imports are incorrectly sorted",
        "files were modified by this hook|code style issues found|uses prettier|format violations",
        "checkstyle violation|checkstyle rule violations|failed during checkstyle|pmd violation",
        "your code has been rated at 0|[-wclang-format-violations]|code should be clang-formatted",
        "file is not `gofmt`|file is not properly formatted|rust-clippy/|eslint found too many warnings",
        "lint found errors|too many files with unapproved license|formatter would have printed",
        "not formatted correctly|error whitespace:|non-complying files|would fail to reformat",
        "errors were emitted while running checks|>> issue: [b|>>> lint for |`-d clippy::",
        "disable some eslint rules|had style violations|run 'mvn spotless:apply'",
        ("        d", r"^ +d[1-4]\d\d: "),
        ("- hook id: ", r"^- hook id: "),
        (".py", r"\.pyi?:\d+:(?:\d+:)? (?:[a-z]{1,4}\d{3,4}:? |error: )|\.pyi?:\d+:\d+ - error: "),
        ("  error  ", r"^ +\d+:\d+ +error  "),
        (" problem", r"^\W+\d+ problems? \([1-9]"),
        (" detected", r"inspected, [1-9]\d* offenses? detected"),
        ("diff in ", r"^diff in \S+\.rs"),
        (".go:", r"\.go:\d+(?::\d+)?: .{1,400} \((?!type |untyped |and )[a-z]{3,}\)$"),
        ("^--", r"\bsc\d{4}\b"),
        (" md0", r"\.md:\d+\S* (?:error )?md0\d\d"),
        (" | error ", r"^ *\d+ \| error +\| "),
        (" ==> ", r"^\S+:\d+: \S+ ==> "),
        ("[error] ", r"\.java:\S+ .{1,400} \[[a-z]+\]$"),
        ("issues found", r"^issues found$"),
        ("--> ", r"^ *--> \S+\.pyi?:\d"),
        (": fail code", rf"^ *{_TOX_LINTER}: fail code"),
        (": commands failed", rf"^error: +{_TOX_LINTER}: commands failed"),
        (
            "failed to execute goal",
            r"goal \S*(?:checkstyle|spotless|bugs-|pmd-|format|fmt-maven|rat-plugin|license|lint|impsort)",
        ),
        ("execution failed for task", r"(?:checkstyle|spotless|spotbugs|:pmd|lint|detekt|format)\w*'"),
    ),
    *_signs(
        Cause.BUILD,
        Weight.FIRM,
        "undefined reference to|undefined symbols for architecture|unresolved external symbol|error[e0",
        "cannot find symbol|invalid target release|invalid source release|fatal error compiling",
        "compilation error|module not found: |failed to compile.|rollup failed to resolve",
        "dockerfile parse error|syntax error:|cmake error|configure: error:|no rule to make target",
        "error compiling cython file|** (compileerror)",
        (": error", _SOURCE),
        (": fatal error", _SOURCE),
        ("error ", r"\berror (?:ts|cs|c|fs|bc|lnk|netsdk)\d{4,5}\b"),
        ("[error] ", r"\.(?:java|kt|scala|groovy):(?:\[\d+,\d+\]|\d+:\d+:) "),
        ("e: ", r"^e: \S+\.kts?\b"),
        (".go:", r"^\S+\.go:\d+:\d+: (?!.*\((?!type |untyped |and )[a-z]{3,}\)$)"),
        ("error: ", r"^(?:syntax|indentation|tab)error: (?!unexpected (?:token|end).{0,200}json)"),
    ),
    *_signs(
        Cause.BUILD,
        Weight.WEAK,
        "ld returned 1 exit status|linker command failed|could not compile|ninja: build stopped",
        "compilation failed|failed to run custom build command|error compiling objects|** build failed **",
        "error during build|[build failed]|gyp err! build error|sphinx error|warning, treated as error",
        "build error occurred|failed to solve|error msb|error: linking with|meson.build:|fatal error: ",
        ("compilation failure", r"failure(?!s +\d)"),  # a compiler cache counts them
        "non-parseable pom|the build could not read|a problem occurred evaluating",
        "build finished with problems|✘ [error] |type error: ",
        "could not compile build file|script compilation error",
        ("compiled with", r"compiled with \d+ error"),
        ("error: command '", r"failed"),
        ("failed to execute goal", r"failed to execute goal (?!\S*(?:surefire|failsafe|exec-maven))"),
        ("execution failed for task", r"execution failed for task '(?:[^']*compile|(?![^']*test))"),
    ),
    # Tests failed under a runner that we don't read. That is no cause, but it forbids an excuse.
    *_signs(
        Cause.UNKNOWN,
        Weight.FIRM,
        "assertionerror|assertion failed|assertionfailed|there are test failures|there were failing tests",
        "tests failed|test failed|failed tests|failing tests|failed examples|--- fail:",
        (" fail", r"\b[1-9]\d* (?:failed|failing|failures?)\b(?! to)"),
        ("not ok ", r"^ *not ok \d"),
    ),
)

_ERROR_WORDS = re.compile(
    r"(?i)\b(?:fatal|panic|fail(?:ed|ure|s)?|cannot|can't|could not|couldn't|unable to|not found|no such"
    r"|denied|invalid|missing|err!|segmentation fault|aborted)|error\b|exception\b"
)
# A wrapper's word that something below it failed.
_SAYS_NOTHING = re.compile(
    r"(?i)exit(?:ed)? (?:with )?(?:code|status)|non-zero (?:exit|code)|^g?make(?:\[\d+\])?: |elifecycle"
    r"|^npm (?:err!|error)(?:$| (?:a complete log|code \d|path |command |errno|workspace|location| +/))"
    r"|^info (?:visit|if you think)|build fail(?:ed|ure)|evaluation failed|: fail code|\b0 (?:errors|fail)"
    r"|^(?:\[error\]|error:) *(?:$|to see|re-run|for more|(?:-> )?\[help|after correct|mvn )"
    r"|failures:? +0$"
)


def says_nothing(line: str) -> bool:
    return bool(_SAYS_NOTHING.search(line[:500]))


def looks_like_error(line: str) -> bool:
    return bool(_ERROR_WORDS.search(line[:500])) and not says_nothing(line)


def line_to_point_to(lines: list[str]) -> str:
    """The last that looks like an error, or else the last."""
    return next((line for line in reversed(lines) if looks_like_error(line)), lines[-1])
