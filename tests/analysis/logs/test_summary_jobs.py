"""Which logs show a job that only sums up other jobs."""

import random

import pytest

from analysis.logs.shell import programs_in
from tests.analysis.logs.jobs import CANCELLED, EXIT, HOOK, HOOK_EXIT, job, read, step

NEEDS = '{\n  "lint": {\n    "result": "success"\n  },\n  "test": {\n    "result": "failure"\n  }\n}'
CHECKOUT = step("actions/checkout@v5", "[command]/usr/bin/git fetch", "Switched to a new branch 'main'")


def script(text, *output, env=""):
    """A step whose script has several lines. Its heading has only the first."""
    details = ["shell: /usr/bin/bash -e {0}"]
    if env:
        details += ["env:", f"  {env}"]
    return "\n".join([f"##[group]Run {text.splitlines()[0]}", text, *details, "##[endgroup]", *output])


def action(name, inputs, *output):
    return "\n".join([f"##[group]Run {name}", "with:", f"  {inputs}", "##[endgroup]", *output])


def alls_green(*output):
    command = f'python -m normalize_needed_jobs_status \\\n"$(cat << EOM\n{NEEDS}\nEOM\n)"'
    inner_step = "##[start-action display=Decide;id=__re-actors_alls-green.outcome]"
    return [action("re-actors/alls-green@release/v1", f"jobs: {NEEDS}", inner_step), script(command, *output)]


SUMMARY_JOBS = {
    "alls-green": alls_green(
        "# ❌ Some of the required to succeed jobs failed 😢", "📝 test → ❌ failure", EXIT
    ),
    "exit 1": [step("exit 1", EXIT)],
    "exit 1 after a checkout": [CHECKOUT, step("exit 1", EXIT), "Post job cleanup.", "[command]git version"],
    "a message": [script('echo "::error::Some checks failed"\nexit 1', "##[error]Some checks failed", EXIT)],
    "contains()": [
        script('if [[ "true" == "true" ]]; then\n  echo "CI failed"\n  exit 1\nfi', "CI failed", EXIT)
    ],
    "a silent contains()": [step("if [ true = true ]; then exit 1; fi", EXIT)],
    "contains() in env": [step('test -z "$RED"', EXIT, env="RED: true")],
    "each result": [
        script(
            '# It\'s red; why?\nif [[ "success" != "success" ||\n "failure" != "success" ]]; then\n'
            '  echo "Lint or unit is red (see above)" >&2; exit 1\nfi',
            "Lint or unit is red (see above)",
            EXIT,
        )
    ],
    "a result in env": [step('test "$TESTS" = success', EXIT, env="TESTS: failure")],
    "a loop": [
        script(
            'for r in ${RESULTS}; do\ncase "$r" in\n success|skipped) ;;\n    *) exit 1 ;;\n  esac\ndone',
            EXIT,
            env="RESULTS: success failure",
        )
    ],
    "jq": [
        script(
            f"jq -C <<< '{NEEDS}'\njq -e 'all(.result == \"success\")' <<< '{NEEDS}'", NEEDS, "false", EXIT
        )
    ],
    "jq in a substitution": [
        script(
            'bad=$(echo "$NEEDS" | jq -r \'.[] | select(.result != "success")\')\n[ -z "$bad" ]',
            EXIT,
            env=f"NEEDS: {NEEDS}",
        )
    ],
    "results shown first": [script(f"cat <<EOF\n{NEEDS}\nEOF", NEEDS), step("exit 1", EXIT)],
    "a script of the project": [
        CHECKOUT,
        step("./ci/check", "test: failure", "A required job failed.", EXIT),
    ],
    "another action": [action("shop/gate@v1", f"needs: {NEEDS}", "lint: success", "##[error]test: failure")],
    "a local action": [CHECKOUT, action("./ci/gate", f"needs: {NEEDS}"), step("exit 1", EXIT)],
    "on Kubernetes": [
        HOOK,
        step("exit 1", HOOK, "(node:7) [DEP0005] DeprecationWarning: Buffer()", HOOK_EXIT),
    ],
}
OTHER_JOBS = {
    "an error": [CHECKOUT, step("npm run size", "The bundle is over its budget", EXIT)],
    "no checkout": [step("curl --fail https://shop.example.com/health", EXIT)],
    "a silent program": [CHECKOUT, step("./ci/check", EXIT, env=f"NEEDS: {NEEDS}")],
    "its own message": [script('echo "Coverage fell"\nexit 1', "Coverage fell", EXIT)],
    "its own failure": [script('echo "Build failure: too big"\nexit 1', "Build failure: too big", EXIT)],
    "a file test": [CHECKOUT, step("test -f dist/app.js", EXIT)],
    "a silent check of a title": [step('[[ "$TITLE" =~ ^(feat|fix): ]]', EXIT, env="TITLE: Add\n  CI: true")],
    "a silent check of a name": [step('test "patch-1" = "develop" || exit 1', EXIT)],
    "a threshold": [step('[ "71" -ge 80 ]', EXIT, env="TESTS: failure")],
    "jq on a file": [CHECKOUT, step("jq -e '.total > 80' coverage.json", "false", EXIT)],
    "work in a substitution": [step('echo "$(make docs)"; exit 1', EXIT)],
    "work before the results": [step('make docs && [ "failure" = "success" ]', EXIT)],
    "work in an earlier step": [step("make docs || echo bad=1 >> $GITHUB_OUTPUT"), step("exit 1", EXIT)],
    "an earlier action": [step("shop/check-title@v1"), step("exit 1", EXIT)],
    "a second failed step": [step("exit 1", EXIT), step("make docs", EXIT)],
    "an error beside the results": [step("./ci/check", "A required job failed.", "No licence in a.py", EXIT)],
    "a job of the application": [step("./smoke", "Job import_prices failed", EXIT)],
    "a broken script": [
        step("jq -e . <<< $N", "a.sh: line 1: jq: command not found", EXIT, env=f"N: {NEEDS}")
    ],
    "a broken alls-green": alls_green("json.decoder.JSONDecodeError: Expecting value", EXIT),
    "a notifier that fails": [action("shop/slack@v1", f"needs: {NEEDS}", "##[error]Invalid webhook")],
    "a failed checkout": [step("actions/checkout@v5", "##[error]Repository not found")],
    "a failed clean-up": [step("exit 1", EXIT), "Post job cleanup.", "##[error]Cache upload failed"],
    "cancelled": [step("exit 1", CANCELLED)],
    "no failed step": [step("echo done", "done")],
}


@pytest.mark.parametrize("name", SUMMARY_JOBS)
def test_a_job_that_only_looks_at_other_jobs_is_a_summary_job(name):
    assert read(job(*SUMMARY_JOBS[name]), failed=True).log.is_summary_job


@pytest.mark.parametrize("name", OTHER_JOBS)
def test_a_job_with_work_or_an_error_of_its_own_is_not(name):
    assert not read(job(*OTHER_JOBS[name]), failed=True).log.is_summary_job


def test_text_without_steps_is_not():
    assert not read(f"A required job failed.\n{EXIT}\n", failed=True).log.is_summary_job


@pytest.mark.parametrize("seed", range(5))
def test_a_program_is_found_wherever_a_script_runs_it(seed):
    chance = random.Random(seed)
    harmless = ["echo 'a; b'", 'echo "c | d" >&2', "A=1", '[[ -z "$A" || -n "$B" ]]', "exit 1"]
    forms = [
        "make x",
        "A=1 make",
        'echo "$(make)"',
        "echo `make`",
        "(make)",
        "{ make; }",
        "if ! make; then :; fi",
    ]
    for _ in range(100):
        commands = chance.choices(harmless, k=4)
        separator = chance.choice(["\n", "; ", " && ", " || ", " | ", " \\\n && ", " # it's fine\n"])
        assert programs_in(separator.join(commands)) <= {"echo", "test", "exit"}
        commands.insert(chance.randrange(5), chance.choice(forms))
        assert "make" in programs_in(separator.join(commands))
