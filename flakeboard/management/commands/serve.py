import errno
import io
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser, call_command
from django.core.servers.basehttp import get_internal_wsgi_application
from waitress import create_server
from waitress.channel import HTTPChannel
from waitress.task import ErrorTask
from waitress.utilities import RequestEntityTooLarge

from analysis.limits import UPLOAD_BYTES
from dashboard import links
from dashboard.models import User
from history.commands import Command as BaseCommand
from history.models import Repository
from ingest.demo import is_loaded as is_demo_loaded
from ingest.uploads import TOO_LARGE
from work_queue.wakeups import work_added

EVERY_INTERFACE = ("0.0.0.0", "::")

logger = logging.getLogger(__name__)


class Command(BaseCommand):
    help = "Run the web server, the worker and the scheduler."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--port", type=int, default=8000, metavar="N", help="the port (default: %(default)s)"
        )
        parser.add_argument(
            "--host",
            default="127.0.0.1",
            help="the address to listen on; 0.0.0.0 lets other machines in (default: %(default)s)",
        )
        parser.add_argument(
            "--no-worker",
            action="store_true",
            help="run only the web server, if you start Celery workers yourself",
        )
        parser.add_argument(
            "--demo", action="store_true", help="load a simulated repository, and print a link to it"
        )

    def handle(self, *_: Any, host: str, port: int, no_worker: bool, demo: bool, **options: Any) -> None:
        listener = _listen(host, port)
        _set_site_url(host, listener.getsockname()[1])
        if demo and not is_demo_loaded():
            self.stdout.write("Simulating 90 days of CI. This takes about half a minute.")
            call_command("demo", stdout=io.StringIO())
        if not no_worker:
            threading.Thread(target=_keep_worker_running, daemon=True).start()
        server = create_server(
            get_internal_wsgi_application(),
            sockets=[listener],
            threads=8,
            # Above our own limit, so that a large upload gets our API's error message.
            max_request_body_size=2 * UPLOAD_BYTES,
            clear_untrusted_proxy_headers=False,
        )
        server.channel_class = _Channel
        self.stdout.write(f"Flakeboard is at {settings.SITE_URL}  (data in {settings.HOME})")
        if demo:
            self.stdout.write("Open this one-time link to see the simulated repository:")
            repository = Repository.objects.get(is_simulated=True)
            call_command("login", next=f"/r/{repository.full_name}", stdout=self.stdout)
        elif not User.objects.filter(is_admin=True).exists():
            self.stdout.write("Open this one-time link to make the first admin:")
            call_command("login", stdout=self.stdout)
        elif links.is_needed_by_every_admin():
            self.stdout.write("No admin has a password yet. Open this one-time link to choose one:")
            call_command("login", stdout=self.stdout)
        self.stdout.flush()
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        server.run()


class _ErrorTask(ErrorTask):  # type: ignore[misc]
    """When waitress itself refuses a huge body, its answer names our limit instead of its own."""

    def execute(self) -> None:
        if isinstance(self.request.error, RequestEntityTooLarge):
            self.request.error.body = TOO_LARGE
        super().execute()


class _Channel(HTTPChannel):  # type: ignore[misc]
    error_task_class = _ErrorTask


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OverflowError:
        raise CommandError(f"There is no port {port}: choose one from 1 to 65535.") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise CommandError(f"Port {port} is in use: choose another, such as --port {port + 1}.") from None
        raise CommandError(
            f"Can't listen on {host}:{port} ({error.strerror}): check --host and --port."
        ) from None


def _set_site_url(host: str, port: int) -> None:
    """Without FLAKEBOARD_URL, point links at where we listen, and save that for other processes."""
    if settings.CONFIGURED_URL:
        return
    if host in EVERY_INTERFACE:
        name = socket.gethostname()
    elif ":" in host:
        name = f"[{host}]"  # an IPv6 address
    else:
        name = host
    settings.SITE_URL = f"http://{name}:{port}"
    with suppress(OSError):  # on a full disk, the pages can still be read
        settings.ADDRESS_FILE.write_text(settings.SITE_URL)
    settings.ALLOWED_HOSTS.append("*" if host in EVERY_INTERFACE else name)


def _keep_worker_running() -> None:
    """Run the worker in a child process, and start it again whenever it ends."""
    # The child exits when this pipe closes, that is when we end, however we end.
    read_end, write_end = os.pipe()

    def wake_child(in_seconds: float, **_: Any) -> None:
        # If the pipe is full, the child has plenty of wake-ups to read already.
        with suppress(BlockingIOError):
            os.write(write_end, f"{in_seconds}\n".encode())

    if not settings.REDIS_URL:
        os.set_blocking(write_end, False)
        work_added.connect(wake_child)
    while True:
        worker = subprocess.run([sys.executable, "-P", "-m", "flakeboard.embedded"], stdin=read_end)
        if worker.returncode:
            logger.error("The worker died, and is being restarted", extra={"status": worker.returncode})
        time.sleep(1)
