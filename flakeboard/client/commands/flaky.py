from argparse import ArgumentParser, Namespace

from flakeboard.client.asking import add_repository_argument, ask_and_print
from flakeboard.client.questions import DEFAULT_DAYS, DEFAULT_LIMIT, FlakyQuestion


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words",
        nargs="*",
        metavar="WORD",
        help="list only tests with this word in their name, or of an owner such as @acme/payments",
    )
    add_repository_argument(parser)
    parser.add_argument(
        "--days",
        type=int,
        metavar="N",
        default=DEFAULT_DAYS,
        help="count flakes over this many days (default: %(default)s)",
    )
    parser.add_argument(
        "--limit",
        type=int,
        metavar="N",
        default=DEFAULT_LIMIT,
        help="list at most this many tests (default: %(default)s)",
    )
    parser.add_argument("--json", action="store_true", help="print the list as JSON")
    parser.add_argument("--owner", help="list only this owner's tests: @acme/payments, payments or an email")


def run(options: Namespace) -> int:
    words = options.words
    if options.owner:
        words = [*words, options.owner if "@" in options.owner else f"@{options.owner}"]
    search = " ".join(words)
    question = FlakyQuestion(repository=options.repo, search=search, days=options.days, limit=options.limit)
    return ask_and_print(question, options.json)
