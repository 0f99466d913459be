from argparse import SUPPRESS, ArgumentParser, Namespace

from flakeboard.client.asking import add_repository_argument, ask_and_print
from flakeboard.client.questions import WhyQuestion


def add_arguments(parser: ArgumentParser) -> None:
    add_question_arguments(parser)
    # Version 0.1.0 took Django's options here too.
    parser.add_argument("--no-color", "--force-color", "--traceback", action="store_true", help=SUPPRESS)
    parser.add_argument("-v", "--verbosity", "--settings", "--pythonpath", help=SUPPRESS)


def add_question_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "run",
        nargs="?",
        default="",
        metavar="RUN-URL-OR-ID",
        help="a run, a commit, or a pull request's URL or '#NUMBER' (default: this checkout's pull request)",
    )
    add_repository_argument(parser)
    form = parser.add_mutually_exclusive_group()
    form.add_argument(
        "--json", dest="form", action="store_const", const="json", help="print every failure as JSON"
    )
    form.add_argument(
        "--markdown",
        dest="form",
        action="store_const",
        const="markdown",
        help="preview the pull request comment; nothing is posted",
    )
    parser.set_defaults(form="text")


def run(options: Namespace) -> int:
    question = WhyQuestion(repository=options.repo, target=options.run, form=options.form)
    return ask_and_print(question, as_json=options.form == "json")
