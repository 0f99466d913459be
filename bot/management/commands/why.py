import json
from argparse import ArgumentParser
from typing import Any

from history import commands


class Command(commands.Command):
    help = "Show the verdicts of a run: which failures are the author's, and why."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("run", metavar="RUN-URL-OR-ID", help="a pull request's URL works too")
        form = parser.add_mutually_exclusive_group()
        form.add_argument("--json", action="store_true", help="print every failure as JSON")
        form.add_argument("--markdown", action="store_true", help="preview the comment; nothing is posted")

    def handle(self, *args: Any, **options: Any) -> None:
        from bot import comment, why  # pandas would slow `flakeboard --help`

        summary = why.find(options["run"])
        if options["json"]:
            text = json.dumps(why.as_json(summary))
        elif options["markdown"]:
            text = comment.render(why.as_commented(summary))
        else:
            text = "\n".join(why.as_lines(summary))
        # A test's name may hold what the terminal's encoding lacks.
        encoding = getattr(self.stdout, "encoding", None) or "utf-8"
        self.stdout.write(text.encode(encoding, "replace").decode(encoding))
