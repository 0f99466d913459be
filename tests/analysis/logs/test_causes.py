"""Each case is a command, its cause, and its output with the line to point to marked by "»"."""

import pytest

from tests.analysis.logs.jobs import EXIT, TRACE, job, read, step

CASES = """
pip install -r requirements.txt => network
»ERROR: Could not install packages due to an OSError: Pool(host='example.com'): Read timed out.

pip install cart => network
»WARNING: Retrying (Retry(total=0, read=None)) after 'Temporary failure in name resolution': /simple/cart/
ERROR: Could not find a version that satisfies the requirement cart (from versions: none)
ERROR: No matching distribution found for cart

pip install cart==9 => dependency
WARNING: Retrying (Retry(total=4, read=None)) after 'Connection reset by peer': /simple/cart/
»ERROR: Could not find a version that satisfies the requirement cart==9 (from versions: 1.0)
ERROR: No matching distribution found for cart==9

pip install carrt => dependency
»ERROR: Could not find a version that satisfies the requirement carrt (from versions: none)

npm ci => network
npm error code ECONNRESET
»npm error network request to https://example.com/cart failed, reason: socket hang up
npm error A complete log of this run can be found in: /home/runner/.npm/_logs/debug.log

npm ci => dependency
»npm ERR! code ETARGET
npm ERR! notarget No version of cart matches ^9

yarn install => dependency
»error An unexpected error occurred: "https://example.com/cart: Not found".

mvn test => network
[INFO] BUILD FAILURE
»[ERROR] Failed to execute goal on project shop: Could not resolve dependencies: Connection reset
[ERROR] -> [Help 1]

mvn verify => dependency
»[ERROR] Failed to execute goal on project shop: Could not find artifact com.example:cart:jar:9

./gradlew build => network
> Could not resolve all files for configuration ':classpath'.
»   > Could not GET 'https://example.com/cart.pom'. Received status code 503 from server
BUILD FAILED in 9s

./gradlew build => build
»e: file:///home/runner/work/shop/shop/Cart.kt:3:5 Unresolved reference: pay
Execution failed for task ':compileKotlin'.

./gradlew check => lint
»Execution failed for task ':app:ktlintMainSourceSetCheck'.

cargo build => build
warning: spurious network error (2 tries remaining): Connection reset by peer
»error[E0425]: cannot find value `tea` in this scope
error: could not compile `shop` (lib) due to 1 previous error

cargo clippy -- -D warnings => lint
error: unused variable: `tea`
»error: could not compile `shop` (lib) due to 1 previous error

cargo build => disk
»error: failed to write target/debug/libshop.rlib: No space left on device (os error 28)
error: could not compile `shop` (lib) due to 1 previous error

make => build
curl: (56) Recv failure: Connection reset by peer
»cart.c:9:3: error: 'tea' undeclared
make: *** [Makefile:4: cart.o] Error 1

make => oom
»c++: fatal error: Killed signal terminated program cc1plus
make: *** [Makefile:4: cart.o] Error 1

npm run build => oom
»FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory

./train => oom
»/home/runner/work/_temp/1.sh: line 1:  2210 Killed                  ./train

npm run build => build
»##[error]src/cart.ts(3,7): error TS2322: Type 'string' is not assignable to type 'number'.

npx tsc --pretty => build
»src/cart.ts:3:7 - error TS2322: Type 'string' is not assignable to type 'number'.
Found 1 error.

yarn build => build
info fsevents@2.3.3: The platform "linux" is incompatible with this module.
»Could not load src/logo.svg
error Command failed with exit code 1.

mvn package => build
»[ERROR] Failed to execute goal maven-jar-plugin:3.4.1:jar on project license-server: no manifest

ruff check => dependency
»/home/runner/work/_temp/1.sh: line 1: ruff: command not found

go build ./... => build
»./cart.go:7:2: undefined: tea

golangci/golangci-lint-action@v6 => lint
»##[error]cart.go:7:2: Error return value is not checked (errcheck)

./check => lint
»  3:7  error  'tea' is never used  no-unused-vars
✖ 1 problem (1 error, 0 warnings)

./check => lint
»F401 [*] `os` imported but unused
 --> cart.py:1:8
Found 1 error.

./check => lint
»cart.py:4: error: Missing return statement  [return]

./check => lint
trim trailing whitespace.....Failed
»- hook id: trailing-whitespace

yamllint . => lint
»config.yml: line too long

sudo apt-get install libtea => dependency
»E: Unable to locate package libtea

docker pull shop => network
»Error response from daemon: toomanyrequests: You have reached your pull rate limit.

git clone https://example.com/cart => network
»fatal: unable to access 'https://example.com/cart/': Could not resolve host: example.com

./smoke => unknown
»curl: (7) Failed to connect to localhost port 8000: Connection refused

./smoke => unknown
curl: (6) Could not resolve host: example.com
»error: the checkout page shows no total

./smoke => unknown
»curl: (6) Could not resolve host: example.com
using the cached prices
comparing totals
3 differ

./smoke => unknown
GET https://example.com/pay: 503 Service Unavailable
»2 tests failed

npm test => unknown
»Error: read ECONNRESET

./smoke => unknown
Error: No space left on device
{TRACE}

./ci => lint
shop/cart.py:12 in public function `total`:
»        D103: Missing docstring in public function

./ci => lint
error: cannot format shop/cart.py: Cannot parse: 3:5: def f(:
Oh no! 💥 💔 💥
»12 files would be left unchanged, 1 file would fail to reformat.

./ci => lint
[warn] src/cart.ts
»[warn] Code style issues found in the above file. Run Prettier with --write to fix.
 ELIFECYCLE  Command failed with exit code 1.

./ci => lint
src/cart.ts:3:7 lint/correctness/noUnusedVariables  FIXABLE  ━━━━━━━━━━
  × This variable is unused.
Checked 12 files in 9ms. No fixes applied.
Found 1 error.
check ━━━━━━━━━━━━━━━━━━━━━
»  × Some errors were emitted while running checks.

npm test => dependency
> jest
»sh: 1: jest: not found

npm run build => dependency
»'tsc' is not recognized as an internal or external command,
operable program or batch file.

python -m pytest => dependency
»/opt/hostedtoolcache/Python/3.11.4/x64/bin/python: No module named pytest

./ci => dependency
»➤ YN0082: │ cart@npm:^9: No candidates found
➤ YN0000: · Failed with errors in 0s 412ms

./ci => dependency
» ERR_PNPM_UNSUPPORTED_ENGINE  Unsupported environment (bad pnpm and/or Node.js version)

./ci => dependency
»go: go.mod requires go >= 1.23 (running go 1.21.13; GOTOOLCHAIN=local)

./ci => dependency
error: failed to run custom build command for `alsa-sys v0.3.1`
»  The system library `alsa` required by crate `alsa-sys` was not found.

docker build . => dependency
»ERROR: unable to select packages:
  libtea (no such package):
ERROR: failed to solve: process "/bin/sh -c apk add libtea" did not complete successfully: exit code: 1

./gradlew test => network
Downloading https://example.com/gradle-7.5-bin.zip
»Exception in thread "main" java.net.SocketException: Connection reset
\tat java.base/sun.nio.ch.NioSocketImpl.implRead(NioSocketImpl.java:323)
\tat org.gradle.wrapper.Download.downloadInternal(Download.java:100)
\tat org.gradle.wrapper.GradleWrapperMain.main(GradleWrapperMain.java:63)

mvn -B verify => build
[ERROR] Some problems were encountered while processing the POMs:
»[FATAL] Non-parseable POM /home/runner/work/shop/shop/pom.xml: end tag name </a> must match
[ERROR] The build could not read 1 project -> [Help 1]

./gradlew check => build
FAILURE: Build failed with an exception.
* Where:
Build file '/home/runner/work/shop/shop/build.gradle' line: 12
* What went wrong:
»A problem occurred evaluating root project 'shop'.
> Could not find method compile() for arguments [a:b:1] on object of type Foo.
BUILD FAILED in 3s

./gradlew check => oom
Expiring Daemon because JVM heap space is exhausted
FAILURE: Build failed with an exception.
* What went wrong:
Execution failed for task ':app:dex'.
»> Java heap space
BUILD FAILED in 3s

pnpm install => network
» ERR_PNPM_FETCH_500  GET https://example.com/cart.tgz: Internal Server Error - 500

cargo test => network
error: failed to get `cart` as a dependency of package `shop v0.1.0`
Caused by:
  download of config.json failed
Caused by:
»  failed to get successful HTTP response from `https://example.com/config.json` (10.0.0.1), got 503

cargo test => network
error: failed to download from `https://example.com/cart/1.0/download`
Caused by:
»  [6] Couldn't resolve host name

./ci => network
Connecting to example.com (example.com)|10.0.0.1|:443... connected.
HTTP request sent, awaiting response... 500 Internal Server Error
»2023-01-01 10:00:00 ERROR 500: Internal Server Error.

./ci => oom
»collect2: fatal error: ld terminated with signal 9 [Killed]
compilation terminated.

./ci => lint
»>> Issue: [B101:assert_used] Use of assert detected.
   Severity: Low   Confidence: High

make html => build
/home/runner/work/shop/shop/docs/index.rst:3: WARNING: undefined label: tea
»build finished with problems, 1 warning.
make: *** [Makefile:20: html] Error 1

npm run build => build
»✘ [ERROR] Could not resolve "./cart"
    src/index.ts:1:17:
1 error

mvn verify => network
»Error:  Failed to execute goal on project shop: Could not transfer artifact a:b:1: Connection timed out
Error:  To see the full stack trace of the errors, re-run Maven with the -e switch.

go test ./... => network
»cart.go:5:2: example.com/cart@v1.2.0: Get "https://example.com/cart/@v/v1.2.0.zip": i/o timeout

yarn install => network
»error An unexpected error occurred: "https://example.com/cart.tgz: ESOCKETTIMEDOUT".
info If you think this is a bug, please open a bug report with the information in "yarn-error.log".

mvn verify => build
[ERROR] COMPILATION ERROR :
»[ERROR] /home/runner/work/shop/shop/src/main/java/Cart.java:[3,8] cannot find symbol

./ci => unknown
»error: the checkout page shows no total
Compilation failures 0

tox => dependency
»ERROR:  py36: InterpreterNotFound: python3.6

make check => timeout
»make: *** [Makefile:3: check] Error 124

python seed.py => dependency
Traceback (most recent call last):
  File "seed.py", line 1, in <module>
»ModuleNotFoundError: No module named 'cart'
""".replace("{TRACE}", TRACE.replace("KeyError", "»KeyError"))


@pytest.mark.parametrize("case", CASES.strip().split("\n\n"), ids=lambda case: case.partition("\n")[0])
def test_a_failed_step_has_a_cause_and_a_line_to_point_to(case):
    heading, *lines = case.split("\n")
    command, cause = heading.split(" => ")
    [wanted] = [line[1:] for line in lines if line.startswith("»")]
    [failure] = read(job(step(command, *(line.removeprefix("»") for line in lines), EXIT))).failures
    assert (failure.test, failure.cause) == (None, cause)
    assert failure.message == wanted.removeprefix("##[error]").strip()
    assert failure.message in failure.text
    assert failure.excerpt.text.split("\n")[failure.excerpt.cause_line - failure.excerpt.first_line] == wanted


def test_a_compilers_error_is_found_far_above_the_end_of_a_parallel_build():
    noise = [f"[{n}/900] Building part{n}.o" for n in range(900)]
    output = [
        "cart.cpp:9:3: error: no member named 'pay'",
        *noise,
        "ninja: build stopped: subcommand failed.",
    ]
    [failure] = read(job(step("ninja", *output, EXIT))).failures
    assert (failure.cause, failure.message) == ("build", output[0])
