"""What a step's command says about the kind of step it is."""

import re

from analysis.logs.steps import Step
from analysis.results import Cause

# pytest -q, npm run test
_TESTS = re.compile(
    r"\b(?:pytest|unittest|jest|vitest|mocha|rspec|phpunit|ctest|tox|nox|cypress run|nextest"
    r"|(?:npm|yarn|pnpm|bun|deno|go|cargo|dotnet|make|mix|swift|flutter|bazel|rake|rails|playwright|mvnw?"
    r"|gradlew?|manage\.py)(?: run)? (?:test|e2e))\b"
)
# pip install pytest, echo "Running pytest", cat pytest.ini
_ONLY_MENTIONS_TESTS = re.compile(
    r"^ *+(?:#|(?:echo|cat|cd|cp|export|mkdir|mv|rm) |-)| (?:install|add|--version)\b"
)
# ruff check, npm run lint:css
_LINTS = re.compile(
    r"(?<![\w.-])(?:(?:[\w-]{1,20}[:_-])?(?:es|py|style|yaml|markdown|action|hado|swift|kt)?lint(?:er)?|ruff"
    r"|flake8|black|isort|mypy|pyright|pre-commit|prettier|clippy|(?:go|rust)?fmt|clang-format|clang-tidy"
    r"|rubocop|phpcs|phpstan|psalm|php-cs-fixer|shellcheck|codespell|typos|biome|format[:-]check|go vet"
    r"|git diff --exit-code)\b"
)
# pip install flake8, but not: flake8 test/
_DOES_MORE = re.compile(r"\b(?:install|setup|build|pytest|test)\b(?!/)")
# sudo apt-get install -y jq
_INSTALLS = re.compile(
    r"(?:sudo |python3? -m |uv )?(?:pip3?|npm|pnpm|yarn|poetry|bundle|composer|apt-get|apt|conda|brew)"
    r" (?:install|ci|update)\b[^&;|]*+"
)
# cargo build --release
_BUILDS = re.compile(
    r"(?:(?:npm|pnpm|yarn|cargo|go|dotnet|docker|swift|bazel|mkdocs|python3? -m)(?: run)? build|cmake"
    r"|ninja|msbuild|sphinx-build|tsc|\./configure|make(?: -j ?\d*+)?$"
    r"|Run docker/build-push-action)(?![\w:])[^&;|]*+"
)
# Run dorny/test-reporter@v1
_REPORTER = re.compile(r"(?i)test-report|junit-report|test-result|surefire-report|test-summary|pytest-result")
_DOES_NOTHING = re.compile(r"echo\b.*|exit \d++|false|#.*")


def runs_tests(step: Step) -> bool:
    return step.is_our_test_command or any(map(_TESTS.search, _commands(step)))


def count_test_commands(step: Step) -> int:
    """Return how many of the commands in the step's script run tests."""
    count = 0
    for line in _commands(step):
        for command in line.split("&&"):
            if is_test_command(command):
                count += 1
    return count


def is_test_command(command: str) -> bool:
    return bool(_TESTS.search(command)) and not _ONLY_MENTIONS_TESTS.search(command)


def only_lints(step: Step) -> bool:
    commands = _commands(step)
    return any(map(_LINTS.search, commands)) and not any(map(_DOES_MORE.search, commands))


def likely_cause(step: Step) -> Cause:
    """Return what an error means in a step that only installs, only builds or only lints. Else UNKNOWN."""
    if _all_commands_match(step, _INSTALLS):
        return Cause.DEPENDENCY
    if _all_commands_match(step, _BUILDS):
        return Cause.BUILD
    if only_lints(step):
        return Cause.LINT
    return Cause.UNKNOWN


def only_reports_test_result(step: Step) -> bool:
    """Return True if the step fails just to say that tests did, as a report's publisher or `exit 1` does."""
    if step.is_action:
        return bool(_REPORTER.search(step.name))
    return _all_commands_match(step, _DOES_NOTHING)


def _all_commands_match(step: Step, pattern: re.Pattern[str]) -> bool:
    commands = _commands(step)
    return bool(commands) and all(map(pattern.fullmatch, commands))


def _commands(step: Step) -> list[str]:
    """Return the lines of the step's script, or the name of its action."""
    if step.is_action:
        return [step.name]
    return [line.strip() for line in step.script.split("\n") if line.strip()]
