import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from analysis.limits import MOST_LOOKUP_BYTES, TOO_LONG_TO_LOOK_UP
from analysis.text import decode
from flakeboard.client import terminal
from flakeboard.client.asking import add_repository_argument, ask_and_print
from flakeboard.client.errors import ClientError
from flakeboard.client.questions import LookupQuestion


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file",
        nargs="?",
        default="-",
        metavar="FILE",
        help="a file with a stack trace or a piece of a log (default: standard input)",
    )
    add_repository_argument(parser)
    parser.add_argument("--json", action="store_true", help="print the matches as JSON")


def run(options: Namespace) -> int:
    content = _read_start(options.file, MOST_LOOKUP_BYTES + 1)
    if len(content) > MOST_LOOKUP_BYTES:
        raise ClientError(TOO_LONG_TO_LOOK_UP)
    return ask_and_print(LookupQuestion(repository=options.repo, text=decode(content)), options.json)


def _read_start(file: str, size: int) -> bytes:
    if file == "-":
        if sys.stdin.isatty():
            terminal.write("Paste the trace, then press Ctrl-D on a line of its own.", sys.stderr)
        return sys.stdin.buffer.read(size)
    try:
        with Path(file).open("rb") as stream:
            return stream.read(size)
    except OSError as error:
        raise ClientError(
            f"Can't read that file ({error.strerror}): name one with the trace in it, or pipe the trace in."
        ) from None
