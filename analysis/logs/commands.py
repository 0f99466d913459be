"""What a step's command says about the kind of step it is."""

import re

from analysis.logs.steps import Step
from analysis.results import Cause

_TESTS = re.compile(
    r"\b(?:pytest|unittest|jest|vitest|mocha|rspec|phpunit|ctest|tox|nox|cypress run|nextest"
    r"|(?:npm|yarn|pnpm|bun|deno|go|cargo|dotnet|make|mix|swift|flutter|bazel|rake|rails|playwright|mvnw?"
    r"|gradlew?|manage\.py)(?: run)? (?:test|e2e))\b"
)
_LINTS = re.compile(
    r"(?<![\w.-])(?:(?:[\w-]{1,20}[:_-])?(?:es|py|style|yaml|markdown|action|hado|swift|kt)?lint(?:er)?|ruff"
    r"|flake8|black|isort|mypy|pyright|pre-commit|prettier|clippy|(?:go|rust)?fmt|clang-format|clang-tidy"
    r"|rubocop|phpcs|phpstan|psalm|php-cs-fixer|shellcheck|codespell|typos|biome|format[:-]check|go vet"
    r"|git diff --exit-code)\b"
)
_DOES_MORE = re.compile(r"\b(?:install|setup|build|pytest|test)\b(?!/)")
_INSTALLS = re.compile(
    r"(?:sudo |python3? -m |uv )?(?:pip3?|npm|pnpm|yarn|poetry|bundle|composer|apt-get|apt|conda|brew)"
    r" (?:install|ci|update)\b[^&;|]*+"
)
_BUILDS = re.compile(
    r"(?:(?:npm|pnpm|yarn|cargo|go|dotnet|docker|swift|bazel|mkdocs|python3? -m)(?: run)? build|cmake"
    r"|ninja|msbuild|sphinx-build|tsc|\./configure|make(?: -j ?\d*+)?$"
    r"|Run docker/build-push-action)(?![\w:])[^&;|]*+"
)
_REPORTER = re.compile(r"(?i)test-report|junit-report|test-result|surefire-report|test-summary|pytest-result")
_DOES_NOTHING = re.compile(r"echo\b.*|exit \d++|false|#.*")


def runs_tests(step: Step) -> bool:
    return step.is_our_test_command or any(map(_TESTS.search, _commands(step)))


def only_lints(step: Step) -> bool:
    commands = _commands(step)
    return any(map(_LINTS.search, commands)) and not any(map(_DOES_MORE.search, commands))


def likely_cause(step: Step) -> Cause:
    """What it means when a step that does just one thing prints an error."""
    commands = _commands(step)
    for cause, pattern in ((Cause.DEPENDENCY, _INSTALLS), (Cause.BUILD, _BUILDS)):
        if commands and all(map(pattern.fullmatch, commands)):
            return cause
    return Cause.LINT if only_lints(step) else Cause.UNKNOWN


def only_passes_on(step: Step) -> bool:
    """Whether the step fails just to say that tests did, as a report's publisher or `exit 1` does."""
    if step.is_action:
        return bool(_REPORTER.search(step.name))
    commands = _commands(step)
    return bool(commands) and all(map(_DOES_NOTHING.fullmatch, commands))


def _commands(step: Step) -> list[str]:
    if step.is_action:
        return [step.name]
    return [line.strip() for line in step.script.partition("\nshell: ")[0].split("\n") if line.strip()]
