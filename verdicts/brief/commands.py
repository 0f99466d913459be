"""The sections of a brief that give commands: to repeat the failure, to bisect it, and to prove a fix."""

import math
import shlex
from collections.abc import Iterator
from operator import attrgetter

from analysis.leans import Nearness
from analysis.markdown import code, fenced
from analysis.repeat_commands import in_folder, repeat_arguments
from analysis.stats.enums import State
from analysis.stats.rates import LUCK
from analysis.wording import count
from history.models import Test
from history.queries.insights import Repeat
from verdicts.brief.loading import Brief
from verdicts.brief.words import SHA_LENGTH

LONGEST_COMMAND = 1500
PRIOR_WEIGHT = 10  # of the likeliest suspect, against 1 for any other commit


def how_to_repeat(brief: Brief) -> Iterator[str]:
    repeat = _repeat_of(brief)
    if repeat is None:
        return
    yield "## Repeat it"
    what = "it" if repeat.test == brief.subject else f"{code(repeat.test.name)}, which it hit most,"
    if brief.insights.repeat:
        advice = (
            f"Run {what} {count(repeat.repeats, 'time')}. At its rate in CI, it will fail at least once with "
        )
        advice += f"{1 - LUCK:.0%} probability."
    else:
        advice = "It fails every time in CI, so one run should show it."
    if repeat.earlier_tests:
        advice += " The command first runs the tests after which it tends to flake."

    command = _repeat_command(repeat, ["flakeboard", "repeat", "--times", str(repeat.repeats)])
    if command is None:
        yield f"{advice} We can't write its command: give yours to `flakeboard repeat --times N -- COMMAND`."
        return
    yield f"{advice} From the top of the checkout:"
    yield _shell([command])
    yield (
        "If it won't fail, add `--load` or `--jobs 4` to make the machine as busy as CI's. "
        "If your project starts its tests another way, adapt what follows the first `--`."
    )


def how_to_bisect(brief: Brief) -> Iterator[str]:
    repeat = _repeat_of(brief)
    suspects = brief.insights.suspects
    if repeat is None or suspects is None:
        return
    # Half the repeats that show it 99 times in 100 show it 9 times in 10, which is enough for one step.
    times = math.ceil(repeat.repeats / 2)
    step = ["git", "bayesect", "run", "flakeboard", "repeat", "--times", str(times), "--until-failure"]
    run = _repeat_command(repeat, step)
    if run is None:
        return

    yield "## Find the commit"
    advice = "Once it fails for you, git-bayesect (`pip install git-bayesect`) can find where that began."
    start = ["git", "bayesect", "start"]
    if suspects.is_older_than_history:
        advice += " Our history doesn't go back far enough, so put a commit from before it in place of `OLD`."
        start += ["--old", "OLD"]
    else:
        newest = max(suspects.commits, key=attrgetter("commit_time"))
        start += ["--old", suspects.base, "--new", newest.sha]
    yield advice
    yield _shell([shlex.join(start), *_prior(brief), run, "git bayesect reset"])
    yield (
        "It checks out old commits, so commit your work first and switch back afterwards. "
        "It counts any error as a failure, even when a commit lacks the test or doesn't build."
    )


def how_to_prove_a_fix(brief: Brief) -> Iterator[str]:
    fix = brief.insights.fix
    if _is_broken(brief):
        yield "## When it is fixed"
        yield f"It stops being broken when it passes again on {code(brief.repository.default_branch)}."
    elif fix:
        yield "## When it is fixed"
    if fix is None:
        return
    yield (
        f"The flake counts as fixed after {count(fix.needed, 'clean run')} in CI, which at its old rate "
        f"would happen by luck under {LUCK:.0%} of the time. {fix.sentence} "
        "A skipped or removed test earns no clean runs, and a failure that a retry hides is still a flake."
    )
    repeat = brief.insights.repeat
    if repeat and _repeat_command(repeat, []):
        yield "To prove it before merging, run this to see it fail, and again once your fix is committed:"
        arguments = ["flakeboard", "repeat", str(repeat.test.pk), "--repo", brief.repository.full_name]
        yield _shell([shlex.join([*arguments, "--report"])])


def _is_broken(brief: Brief) -> bool:
    return isinstance(brief.subject, Test) and brief.subject.state == State.BROKEN


def _repeat_of(brief: Brief) -> Repeat | None:
    """Return how to repeat its flake. A broken test that never flaked needs one run."""
    if brief.insights.repeat is None and isinstance(brief.subject, Test) and _is_broken(brief):
        return Repeat(command=None, repeats=1, test=brief.subject, earlier_tests=())
    return brief.insights.repeat


def _repeat_command(repeat: Repeat, start: list[str]) -> str | None:
    """Return `start`, then the test's own command. None if it is unknown, or can't be printed as it is."""
    arguments = repeat_arguments(repeat.test.identity, [test.identity for test in repeat.earlier_tests])
    if arguments is None:
        return None
    command = in_folder(repeat.test.folder, shlex.join([*start, "--", *arguments]))
    # Cutting it short, or replacing a character, could change what its quotes enclose.
    if len(command) > LONGEST_COMMAND or not command.isprintable():
        return None
    return command


def _prior(brief: Brief) -> list[str]:
    """Return the command that favours the likeliest suspect, if that one touched code near the failure."""
    ranking = brief.insights.suspect_ranking
    if ranking is None or len(ranking.suspects) < 2:
        return []
    first, second = ranking.suspects[:2]
    if first.touch is None or first.touch.nearness >= Nearness.OTHER_CODE or first.rank == second.rank:
        return []
    commit = first.commit.sha[:SHA_LENGTH]
    return [shlex.join(["git", "bayesect", "prior", "--commit", commit, "--weight", str(PRIOR_WEIGHT)])]


def _shell(commands: list[str]) -> str:
    return fenced(commands, LONGEST_COMMAND, language="sh")
