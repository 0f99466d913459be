"""The `flakeboard` command. The client's commands start without Django, and the rest are Django's own."""

import gc
import os
import sys
from argparse import ArgumentParser
from difflib import get_close_matches
from importlib import import_module

from flakeboard.client import terminal
from flakeboard.client.errors import ClientError

OUR_APPS = ("flakeboard", "ingest", "history", "dashboard", "bot", "notifications")

# Each module has `add_arguments(parser)`, and `run(options)`, which returns the exit status.
CLIENT_COMMANDS: dict[str, tuple[str, str]] = {
    "brief": (
        "flakeboard.client.commands.brief",
        "Print all that is known about a flaky test, for whoever will fix it.",
    ),
    "flaky": ("flakeboard.client.commands.flaky", "List the flaky tests, the most harmful first."),
    "lookup": (
        "flakeboard.client.commands.lookup",
        "Say whether CI has seen an error or a stack trace before.",
    ),
    "mcp": (
        "flakeboard.client.commands.mcp",
        "Let a coding agent use why, flaky, brief and lookup, over MCP.",
    ),
    "repeat": ("flakeboard.repeat.command", "Run a test many times, and count each way that it fails."),
    "why": ("flakeboard.client.commands.why", "Say whether a red build is your fault, and why."),
}


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "flakeboard.settings"
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # we multiply no matrices, and idle threads spin
    # Collect garbage less often: reading reports makes millions of objects, and hardly any cycles.
    gc.set_threshold(50_000)
    arguments = sys.argv[1:]
    if len(arguments) == 2 and arguments[0] == "help" and not arguments[1].startswith("-"):
        arguments = [arguments[1], "--help"]
    try:
        if arguments and arguments[0] in CLIENT_COMMANDS:
            sys.exit(run_client_command(arguments[0], arguments[1:]))
        _run_django_command(arguments)
    finally:
        gc.freeze()  # skips a slow garbage collection at exit


def run_client_command(name: str, arguments: list[str]) -> int:
    """Run one of `CLIENT_COMMANDS`, and return its exit status."""
    module_name, help_line = CLIENT_COMMANDS[name]
    module = import_module(module_name)
    parser = ArgumentParser(prog=f"flakeboard {name}", description=help_line)
    module.add_arguments(parser)
    # argparse can't tell `repeat -- make` from `repeat make`.
    if "--" in arguments and parser.get_default("after_dashes") is not None:
        dashes = arguments.index("--")
        parser.set_defaults(after_dashes=arguments[dashes + 1 :])
        arguments = arguments[:dashes]
    try:
        return int(module.run(parser.parse_args(arguments)))
    except ClientError as error:
        terminal.write(str(error), sys.stderr)
        return error.exit_status
    except BrokenPipeError:
        # As after `| head`. Python would complain once more when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130


def _run_django_command(arguments: list[str]) -> None:
    from importlib.metadata import version

    import django
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line, get_commands

    try:
        django.setup()
        if arguments in ([], ["help"], ["-h"], ["--help"]):
            print(_help_page())
        elif arguments in (["version"], ["--version"]):
            print(version("flakeboard"))
        elif arguments[0] == "help":
            execute_from_command_line(["flakeboard", *arguments])
        elif arguments[0] in get_commands():
            _run_management_command(arguments[0], arguments[1:])
        else:
            sys.exit(_no_such_command(arguments[0]))
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        print("\nStopped. Nothing is lost: run the same command to go on.", file=sys.stderr)
        sys.exit(130)


def _run_management_command(name: str, arguments: list[str]) -> None:
    from django.core.management import CommandError, execute_from_command_line

    try:
        # With --traceback, Django leaves the error to us. It would print it after "CommandError:".
        execute_from_command_line(["flakeboard", name, "--traceback", *arguments])
    except CommandError as error:
        if "--traceback" in arguments:
            raise
        terminal.write(str(error), sys.stderr)
        sys.exit(error.returncode)


def _no_such_command(name: str) -> str:
    """Django's own message would suggest its own commands, such as `flush` for `flakey`."""
    sentences = [f"There is no command {name!r}."]
    similar = get_close_matches(name, [*CLIENT_COMMANDS, *_our_management_commands()], n=1)
    if similar:
        sentences.append(f"Did you mean `flakeboard {similar[0]}`?")
    sentences.append("`flakeboard --help` lists the commands.")
    return " ".join(sentences)


def _our_management_commands() -> dict[str, str]:
    """The app of each command, leaving out Django's."""
    from django.core.management import get_commands

    return {name: app for name, app in get_commands().items() if app in OUR_APPS}


def _help_page() -> str:
    from django.core.management import load_command_class

    help_lines = {}
    for name, app in _our_management_commands().items():
        help_lines[name] = load_command_class(app, name).help
    for name, (_, help_line) in CLIENT_COMMANDS.items():
        help_lines[name] = help_line

    lines = ["Usage: flakeboard COMMAND [--help]", ""]
    for name, help_line in sorted(help_lines.items()):
        lines.append(f"  {name:<10}{help_line}")
    lines += ["", "To try it with simulated data, run `flakeboard serve --demo`."]
    return "\n".join(lines)
