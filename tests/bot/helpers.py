import re
from html import unescape

from django.utils import timezone
from markdown_it import MarkdownIt

from bot.outbox import outbox
from tests.fake_github import job
from tests.fake_github.fixtures import deliver
from tests.flaky_suite import run_suite


def real_job(mishap="", name="test", **fields):
    """A job of the fake GitHub with what real pytest printed and reported."""
    output = run_suite(mishap)
    fields = {"log": output.log, "conclusion": "failure" if mishap else "success"} | fields
    return job(name, artifacts={f"junit-{name}": output.report}, **fields)


def work_outbox():
    """Handle what waits, however long it was put off. Returns the errors of what is left."""
    outbox.items.update(due_at=timezone.now())
    while outbox.work_one():
        pass
    return list(outbox.items.values_list("error", flat=True))


def announce(github, subject, *event):
    """A webhook, and all that follows from it."""
    deliver(github, subject, *event)
    return work_outbox()


def as_html(markdown):
    return MarkdownIt("gfm-like", {"linkify": False}).render(markdown)


def as_read(markdown):
    return unescape(re.sub("<[^>]*>", "", as_html(markdown))).strip()


def first_line(markdown):
    """Without its emoji."""
    return as_read(markdown).splitlines()[0].partition(" ")[2]


def outside_code(markdown):
    return re.sub(r"<code\b[^>]*>[^<]*</code>", "", as_html(markdown))
