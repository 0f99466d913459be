import pytest

from analysis.codeowners import CodeOwners, likely_file
from analysis.identity import from_parts, from_pytest
from analysis.repeat_commands import repeat_command
from analysis.roots import root_of_folder, root_of_prefix
from tests.analysis.logs.jobs import EXIT, job, read, run_in_shop, session, step

CHECKOUT = "/home/runner/work/shop/shop"


@pytest.mark.parametrize(
    ("folder", "root"),
    [
        (f"{CHECKOUT}/services/api", "services/api"),
        ("D:\\a\\shop\\shop\\services\\api", "services/api"),
        ("D:/a/shop/shop/services/api/", "services/api"),
        ("/__w/shop/shop/services/api", "services/api"),
        ("/github/workspace/services/api", "services/api"),
        ("/srv/ci/code/services/api", "services/api"),
        (f"{CHECKOUT}/second-checkout/services/api", "services/api"),
        (CHECKOUT, "."),
        ("/app/services/api", "/app/services/api"),
        (f"{CHECKOUT}/.tox/py312", ""),
        (f"{CHECKOUT}/build/lib/python3.12/site-packages/shop", ""),
        (f"{CHECKOUT}/ghp_{'a1B2' * 9}", ""),
        ("services/api", ""),
    ],
)
def test_a_root_counts_from_the_checkout(folder, root):
    assert root_of_folder(folder, ["/srv/ci/code", f"{CHECKOUT}/second-checkout"]) == root


def test_a_prefix_is_a_relative_path():
    prefixes = ["./services/api/", "services\\api", ".", ""]
    assert [root_of_prefix(prefix) for prefix in prefixes] == ["services/api", "services/api", ".", ""]
    for prefix in ("/srv/api", "C:\\api", "../api", "a\nb", "a" * 201):
        with pytest.raises(ValueError, match="such as services/api"):
            root_of_prefix(prefix)


def in_service(service, **results):
    banner, _, rest = session(**results).partition("\n")
    return f"{banner}\nrootdir: {CHECKOUT}/services/{service}\n{rest}"


def failed_roots(log):
    return [(failure.test.root, failure.passed_on_retry) for failure in read(log).failures]


def test_real_pytest_names_its_root(tmp_path):
    log = read(run_in_shop(tmp_path / "work/shop/shop/services/api", "pytest", "-v", "--rootdir=."))
    assert log.roots == {"pytest": {"services/api"}}
    assert {test.root for test in log.tests} == {"services/api"}


def test_the_same_command_in_another_service_is_no_retry():
    red = step("pytest", in_service("api", failed=["test_health"]), EXIT)
    assert failed_roots(job(red, step("pytest", in_service("billing", passed=["test_health"])))) == [
        ("services/api", False)
    ]
    assert failed_roots(job(red, step("pytest", in_service("api", passed=["test_health"])))) == [
        ("services/api", True)
    ]


def test_one_step_has_a_failure_for_each_service():
    sessions = [in_service(service, failed=["test_health"]) for service in ("api", "billing", "api")]
    assert failed_roots(job(step("make test", *sessions, EXIT))) == [
        ("services/api", False),
        ("services/billing", False),
    ]


def test_a_repeat_that_names_no_root_is_still_the_same_test():
    first = step("pytest", in_service("api", failed=["test_health"]), EXIT)
    again = step("pytest", session(failed=["test_health"]), EXIT)
    assert failed_roots(job(first, again)) == [("services/api", False)]


def vitest(package):
    return f" RUN  v3.2.7 {CHECKOUT}/packages/{package}"


VITEST_FAILS = " FAIL  cart.test.js > adds up\nError: no\n      Tests  1 failed (1)"
JEST_FAILS = "FAIL ./cart.test.js\n  ● adds up\n\n    no\n\nTests:       1 failed, 1 total"


def script(package, name="test"):
    return f"> @shop/{package}@1.0.0 {name} {CHECKOUT}/packages/{package}\n> jest"


@pytest.mark.parametrize(
    ("lines", "roots"),
    [
        ([vitest("a"), VITEST_FAILS, vitest("b"), VITEST_FAILS], ["packages/a", "packages/b"]),
        ([vitest("a"), vitest("b"), VITEST_FAILS], [""]),
        ([script("a"), JEST_FAILS, script("b"), JEST_FAILS], ["packages/a", "packages/b"]),
        ([script("a"), script("b"), JEST_FAILS], [""]),
        ([script("a", "build"), JEST_FAILS], [""]),
        (
            [
                "PHPUnit 11.5.2 by Sebastian Bergmann and contributors.",
                f"Configuration: {CHECKOUT}/api/phpunit.xml.dist",
                "There was 1 failure:\n\n1) Tests\\HealthTest::testUp\nno\n\nFAILURES!",
                "Tests: 1, Assertions: 1, Failures: 1.",
            ],
            ["api"],
        ),
    ],
)
def test_other_runners_have_a_root_unless_their_output_is_mingled(lines, roots):
    assert [root for root, _ in failed_roots(job(step("make test", *lines, EXIT)))] == roots


@pytest.mark.parametrize(
    ("test", "path", "command"),
    [
        (
            from_pytest("tests/test_a.py::test_up"),
            "my api/tests/test_a.py",
            "(cd 'my api' && for i in $(seq 5); do pytest tests/test_a.py::test_up -rA || break; done)",
        ),
        (
            from_parts("", "up", f"{CHECKOUT}/my api/test/a.js", "mocha"),
            "my api/test/a.js",
            "(cd 'my api' && for i in $(seq 5); do npx mocha --reporter=spec --grep=up test/a.js"
            " || break; done)",
        ),
        (
            from_parts("", "up", "", "jest"),
            "",
            "(cd 'my api' && for i in $(seq 5); do npx jest --runInBand --verbose --testNamePattern=up"
            " || break; done)",
        ),
        (
            from_pytest("my api/test_a.py::test_up"),
            "my api/test_a.py",
            "for i in $(seq 5); do pytest 'my api/test_a.py::test_up' -rA || break; done",
        ),
    ],
)
def test_owners_and_commands_start_at_the_root(test, path, command):
    test = test._replace(root="my api")
    assert likely_file(test) == path
    assert CodeOwners("* @all\n/my\\ api/ @api").of_test(test) == ("@api",)
    assert repeat_command(test, 5) == command


def step_log(script, output, settings=""):
    heading = f"##[group]Run {script.splitlines()[0]}\n{script}\nshell: bash\n{settings}##[endgroup]\n"
    return f"{heading}{output}\n##[error]Process completed with exit code 1.\n"


QUIET_FAILURE = """F                                                                        [100%]
=========================== short test summary info ============================
FAILED tests/test_health.py::test_health - assert 503 == 200
1 failed in 0.01s"""


@pytest.mark.parametrize(
    ("script", "settings", "root"),
    [
        ("cd services/api && pytest -q", "", "services/api"),
        ('cd "./services"\npip install pytest\ncd api\npytest -q || pytest -q --lf', "", "services/api"),
        ("(cd web && npm ci)\npushd api\npytest -q\npopd", "", "api"),
        ("uv run --directory services/api pytest -q", "", "services/api"),
        ("cd api; ./check.sh", "", ""),
        ("./check.sh", "working-directory: services/api\n", "services/api"),
        ("cd api && pytest -q", "working-directory: services\n", "services/api"),
        ("cd web && npm ci && cd .. && pytest -q", "", ""),
        ("cd api && pytest -q\ncd ../billing && pytest -q", "", ""),
        ("for name in api billing; do cd $name; pytest -q; cd -; done", "", ""),
        ("cd services/$NAME && pytest -q", "", ""),
        ("cd /tmp && pytest -q", "", ""),
        ("./mvnw -B -pl services/api verify", "", "services/api"),
        ("mvn -pl api,billing test", "", ""),
        ("mvn -pl api -am test", "", ""),
        ("./gradlew -p services/api check", "", "services/api"),
    ],
)
def test_a_step_may_say_in_which_folder_its_tests_run(script, settings, root):
    assert failed_roots(step_log(script, QUIET_FAILURE, settings)) == [(root, False)]


def test_the_steps_folder_outranks_a_configuration_that_all_services_share():
    header = "=== test session starts ===\nrootdir: /home/runner/work/shop/shop\ncollected 1 item\n\n"
    output = f"{header}tests/test_health.py {QUIET_FAILURE}"
    assert failed_roots(step_log("cd api && pytest", output)) == [("api", False)]
    assert failed_roots(step_log("pytest", output)) == [(".", False)]
