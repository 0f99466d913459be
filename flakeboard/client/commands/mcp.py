from argparse import ArgumentParser, Namespace

from flakeboard.client.asking import add_repository_argument
from flakeboard.client.sources import open_source


def add_arguments(parser: ArgumentParser) -> None:
    add_repository_argument(parser)


def run(options: Namespace) -> int:
    source = open_source()
    from flakeboard.client.mcp_server import build_server  # the SDK would slow --help

    build_server(source, options.repo).run("stdio")
    return 0
