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
