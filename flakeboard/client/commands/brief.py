from argparse import ArgumentParser, Namespace

from flakeboard.client.asking import add_repository_argument, ask_and_print
from flakeboard.client.questions import BriefQuestion


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "test",
        nargs="?",
        default="",
        metavar="TEST",
        help="the test's id, its name as a runner prints it, a unique part of that, or its page's URL",
    )
    parser.add_argument(
        "--cluster", type=int, metavar="ID", help="a cluster (a group of similar errors), in place of a test"
    )
    add_repository_argument(parser)
    parser.add_argument(
        "--json", action="store_true", help="print the Markdown and the repeat command as JSON"
    )


def run(options: Namespace) -> int:
    question = BriefQuestion(repository=options.repo, test=options.test, cluster=options.cluster)
    return ask_and_print(question, options.json)
