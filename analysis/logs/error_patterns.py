"""What tools print when they fail, and what each such line says about the cause.

Lines are compared in lower case. In the table, "a|b" is two phrases, and either is enough. A pair is a
phrase and a regular expression, and the line must have both. The phrase is there because it is much
faster to search for. Above each pair stands a line that it matches.
"""

import re
from enum import Enum, auto
from typing import NamedTuple

from analysis.results import Cause


class Kind(Enum):
    MACHINE = auto()  # the machine or the network failed
    CODE = auto()  # the code or its pinned versions are at fault, whatever else went wrong
    GAVE_UP = auto()  # a tool gave up, perhaps because of something else


class ErrorPattern(NamedTuple):
    cause: Cause
    kind: Kind
    phrase: str
    regex: re.Pattern[str] | None


def _make_patterns(cause: Cause, kind: Kind, *entries: str | tuple[str, str]) -> list[ErrorPattern]:
    patterns = []
    for entry in entries:
        if isinstance(entry, str):
            for phrase in entry.split("|"):
                patterns.append(ErrorPattern(cause, kind, phrase, None))
        else:
            phrase, regex = entry
            patterns.append(ErrorPattern(cause, kind, phrase, re.compile(regex)))
    return patterns


_SERVER_ERROR = r"\b(?:50[0234]|429)\b"
_COMPILED = "cc?|cpp|cxx|cu|hh?|hpp|mm?|swift|java|scala|f90|zig|proto|dart|s"
_SOURCE = rf"^ *+(?:[\d.]++ |\[javac\] )?\S+\.(?:{_COMPILED}):\d"
_TOX_LINTER = r"(?:lint\w*|flake8|mypy|typ\w+|style|format|ruff|black|pep8|pre-commit)"

ERROR_PATTERNS: list[ErrorPattern] = []

ERROR_PATTERNS += _make_patterns(
    Cause.DISK,
    Kind.MACHINE,
    "no space left on device|not enough space on the disk|disk quota exceeded|database or disk is full",
    "you don't have enough free space in|you are running out of disk space",
)

ERROR_PATTERNS += _make_patterns(
    Cause.OOM,
    Kind.MACHINE,
    "out of memory|outofmemoryerror|outofmemoryexception|cannot allocate memory|std::bad_alloc",
    "oomkilled|killed signal terminated program|gc overhead limit exceeded|allowed memory size of",
    "signal: killed|insufficient memory for the java runtime|paging file is too small",
    "signal: 9, sigkill|terminated with signal 9|java heap space|jvm heap space is exhausted",
    # MemoryError
    ("memoryerror", r"^[\w.]*memoryerror\b"),
    # memory allocation of 1024 bytes failed
    ("memory allocation of", r"bytes failed"),
    # ./ci: line 4: 2231 Killed    pytest
    ("killed", r"^killed$|: line \d+: +\d+ killed |\*\*\* .{0,200} killed$"),
    # exited with code 137
    (" 137", r"(?:exit(?:ed)?(?: with)? (?:code|status|value):?|error) 137\b"),
)

ERROR_PATTERNS += _make_patterns(
    Cause.RUNNER,
    Kind.MACHINE,
    "pod failed to come online|the hosted runner encountered an error|was not acquired by runner",
    "runner has received a shutdown signal",
    # The self-hosted runner: r1 lost communication with the server.
    ("lost communication with the server", r"runner"),
)

ERROR_PATTERNS += _make_patterns(
    Cause.NETWORK,
    Kind.MACHINE,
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
    # Expected successful HTTP response but got 503
    ("successful http response", rf"got {_SERVER_ERROR}"),
    # HTTP Error 502: Bad Gateway
    ("error 5", r"error 50[0234]: [a-z]"),
    # curl: (6) Could not resolve host
    ("curl: (", r"curl: \((?:6|7|18|28|35|52|55|56|92)\)"),
    # download failed: operation timed out
    ("operation timed out", r"http|connect|request|download|caused by"),
    # The requested URL returned error: 503
    ("error: 5", _SERVER_ERROR),
    # The requested URL returned error: 429
    ("error: 429", _SERVER_ERROR),
    # HTTP status 502
    ("http", rf"(?:http error|http status|http response|http/[\d.]+|server error):? \(?{_SERVER_ERROR}"),
    # Request failed with status code 503
    ("status code", rf"status code(?: does not indicate success)?:? \(?{_SERVER_ERROR}"),
    # Server returned HTTP response code: 504
    ("response code", rf"response code:? {_SERVER_ERROR}"),
    # Cache service responded with 429
    ("responded with", rf"responded with:? {_SERVER_ERROR}"),
    # unexpected status: 500 Internal Server Error
    ("500 internal server error", r"https?://|registry|unexpected"),
    # dial tcp 192.0.2.1:443: connection refused
    ("connection refused", r"https://|:443\b"),
)

ERROR_PATTERNS += _make_patterns(
    Cause.TIMEOUT,
    Kind.MACHINE,
    "timeout has been exceeded|timed out waiting for the condition|subprocess.timeoutexpired",
    # make: *** [test] Error 124
    (" 124", r"process completed with exit code 124|\*\*\* .{0,200} error 124$"),
)

ERROR_PATTERNS += _make_patterns(
    Cause.DEPENDENCY,
    Kind.CODE,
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
    # error: idna 2.1 is installed but idna>=2.5 is required by requests
    ("is installed but", r"^error: .* is required"),
    # Version 3.1 with arch x64 not found
    ("with arch", r"version \S+ with arch \w+ not found"),
    # failed to resolve source metadata for shop:9: not found
    ("failed to resolve source metadata", r"not found$"),
    # Could not find a version that satisfies the requirement a==9 (from versions: 1.0)
    ("could not find a version that satisfies", r"from versions: (?!none)"),
    # The lockfile at `uv.lock` needs to be updated
    ("lockfile at", r"needs to be updated"),
    # error NU1101: Unable to find package Shop
    ("error nu1", r"error nu1(?!301)\d\d\d"),
    # The version '3.1' with architecture 'x64' was not found for Ubuntu
    ("was not found for", r"the version '"),
    # > Could not find com.shop:cart:9.9.
    ("> could not find ", r"find [\w.-]+:[\w.-]+:"),
    # E: Failed to fetch http://example.com/a.deb 404 Not Found
    ("failed to fetch", r" 404 "),
)

ERROR_PATTERNS += _make_patterns(
    Cause.DEPENDENCY,
    Kind.GAVE_UP,
    "could not find a version that satisfies|no matching distribution found|could not install packages",
    "could not resolve dependencies|could not resolve all|could not transfer artifact",
    "non-resolvable parent pom|or one of its dependencies could not be resolved",
    "metadata-generation-failed|failed building wheel for",
    "getting requirements to build wheel did not run|modulenotfounderror",
    "an error occurred while installing|cannot load such file|err_module_not_found",
    "unable to fetch some archives|could not build wheels",
    # Error: Cannot find module 'left-pad'
    ("cannot find module '", r"error: cannot find module '[^./]"),
    # Could NOT find ZLIB (missing: ZLIB_LIBRARY)
    ("could not find ", r"could not find \w+ \(missing"),
)

ERROR_PATTERNS += _make_patterns(
    Cause.LINT,
    Kind.CODE,
    "would reformat|would be reformatted|imports are incorrectly sorted",
    "files were modified by this hook|code style issues found|uses prettier|format violations",
    "checkstyle violation|checkstyle rule violations|failed during checkstyle|pmd violation",
    "your code has been rated at 0|[-wclang-format-violations]|code should be clang-formatted",
    "file is not `gofmt`|file is not properly formatted|rust-clippy/|eslint found too many warnings",
    "lint found errors|too many files with unapproved license|formatter would have printed",
    "not formatted correctly|error whitespace:|non-complying files|would fail to reformat",
    "errors were emitted while running checks|>> issue: [b|>>> lint for |`-d clippy::",
    "disable some eslint rules|had style violations|run 'mvn spotless:apply'",
    # pydocstyle:         D103: Missing docstring in public function
    ("        d", r"^ +d[1-4]\d\d: "),
    # pre-commit: - hook id: ruff
    ("- hook id: ", r"^- hook id: "),
    # From ruff: cart.py:1:8: F401 `os` imported but unused
    (".py", r"\.pyi?:\d+:(?:\d+:)? (?:[a-z]{1,4}\d{3,4}:? |error: )|\.pyi?:\d+:\d+ - error: "),
    # ESLint:   3:7  error  'total' is never used
    ("  error  ", r"^ +\d+:\d+ +error  "),
    # ESLint: ✖ 2 problems (2 errors, 0 warnings)
    (" problem", r"^\W+\d+ problems? \([1-9]"),
    # RuboCop: 9 files inspected, 2 offenses detected
    (" detected", r"inspected, [1-9]\d* offenses? detected"),
    # rustfmt: Diff in src/cart.rs:4:
    ("diff in ", r"^diff in \S+\.rs"),
    # golangci-lint: cart.go:9:2: error is not checked (errcheck)
    (".go:", r"\.go:\d+(?::\d+)?: .{1,400} \((?!type |untyped |and )[a-z]{3,}\)$"),
    # ShellCheck:   ^-- SC2086: Double quote to prevent globbing
    ("^--", r"\bsc\d{4}\b"),
    # markdownlint: README.md:3:81 MD013/line-length
    (" md0", r"\.md:\d+\S* (?:error )?md0\d\d"),
    # phpcs:  12 | ERROR | Missing doc comment
    (" | error ", r"^ *\d+ \| error +\| "),
    # codespell: cart.py:3: adress ==> address
    (" ==> ", r"^\S+:\d+: \S+ ==> "),
    # Checkstyle: [ERROR] Cart.java:3:1: Unused import. [UnusedImports]
    ("[error] ", r"\.java:\S+ .{1,400} \[[a-z]+\]$"),
    # Issues found
    ("issues found", r"^issues found$"),
    # From ruff:  --> cart.py:1:8
    ("--> ", r"^ *--> \S+\.pyi?:\d"),
    # tox 4:   lint: FAIL code 1
    (": fail code", rf"^ *{_TOX_LINTER}: fail code"),
    # tox 3: ERROR:   flake8: commands failed
    (": commands failed", rf"^error: +{_TOX_LINTER}: commands failed"),
    # Failed to execute goal com.diffplug.spotless:spotless-maven-plugin
    (
        "failed to execute goal",
        r"goal \S*(?:checkstyle|spotless|bugs-|pmd-|format|fmt-maven|rat-plugin|license|lint|impsort)",
    ),
    # Execution failed for task ':checkstyleMain'.
    ("execution failed for task", r"(?:checkstyle|spotless|spotbugs|:pmd|lint|detekt|format)\w*'"),
)

ERROR_PATTERNS += _make_patterns(
    Cause.BUILD,
    Kind.CODE,
    "undefined reference to|undefined symbols for architecture|unresolved external symbol|error[e0",
    "cannot find symbol|invalid target release|invalid source release|fatal error compiling",
    "compilation error|module not found: |failed to compile.|rollup failed to resolve",
    "dockerfile parse error|syntax error:|cmake error|configure: error:|no rule to make target",
    "error compiling cython file|** (compileerror)",
    # cart.c:3:1: error: expected ';'
    (": error", _SOURCE),
    # cart.c:1:10: fatal error: tax.h: No such file
    (": fatal error", _SOURCE),
    # cart.ts(3,7): error TS2322: Type 'string' is not assignable
    ("error ", r"\berror (?:ts|cs|c|fs|bc|lnk|netsdk)\d{4,5}\b"),
    # [ERROR] Cart.java:[3,8] cannot find symbol
    ("[error] ", r"\.(?:java|kt|scala|groovy):(?:\[\d+,\d+\]|\d+:\d+:) "),
    # e: Cart.kt:3:8 Unresolved reference
    ("e: ", r"^e: \S+\.kts?\b"),
    # ./cart.go:9:2: undefined: total
    (".go:", r"^\S+\.go:\d+:\d+: (?!.*\((?!type |untyped |and )[a-z]{3,}\)$)"),
    # SyntaxError: invalid syntax
    ("error: ", r"^(?:syntax|indentation|tab)error: (?!unexpected (?:token|end).{0,200}json)"),
)

ERROR_PATTERNS += _make_patterns(
    Cause.BUILD,
    Kind.GAVE_UP,
    "ld returned 1 exit status|linker command failed|could not compile|ninja: build stopped",
    "compilation failed|failed to run custom build command|error compiling objects|** build failed **",
    "error during build|[build failed]|gyp err! build error|sphinx error|warning, treated as error",
    "build error occurred|failed to solve|error msb|error: linking with|meson.build:|fatal error: ",
    # [ERROR] Compilation failure
    ("compilation failure", r"failure(?!s +\d)"),  # a compiler cache counts them
    "non-parseable pom|the build could not read|a problem occurred evaluating",
    "build finished with problems|✘ [error] |type error: ",
    "could not compile build file|script compilation error",
    # webpack compiled with 2 errors
    ("compiled with", r"compiled with \d+ error"),
    # error: command 'gcc' failed
    ("error: command '", r"failed"),
    # Failed to execute goal org.apache.maven.plugins:maven-jar-plugin
    ("failed to execute goal", r"failed to execute goal (?!\S*(?:surefire|failsafe|exec-maven))"),
    # Execution failed for task ':compileJava'.
    ("execution failed for task", r"execution failed for task '(?:[^']*compile|(?![^']*test))"),
)

# Tests failed under a runner that we don't read. That is no cause, but it forbids an excuse.
ERROR_PATTERNS += _make_patterns(
    Cause.UNKNOWN,
    Kind.CODE,
    "assertionerror|assertion failed|assertionfailed|there are test failures|there were failing tests",
    "tests failed|test failed|failed tests|failing tests|failed examples|--- fail:",
    # 3 failed, 9 passed
    (" fail", r"\b[1-9]\d* (?:failed|failing|failures?)\b(?! to)"),
    # not ok 2 - adds prices
    ("not ok ", r"^ *not ok \d"),
)
