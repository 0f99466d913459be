"""The `flakeboard` command: Django's own, with a shorter help page."""

import gc
import os
import sys
from importlib.metadata import version

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, get_commands, load_command_class

OUR_APPS = ("flakeboard", "ingest", "history", "dashboard", "bot")


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "flakeboard.settings"
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # we multiply no matrices, and idle threads spin
    # Collect garbage less often: reading reports makes millions of objects, and hardly any cycles.
    gc.set_threshold(50_000)
    arguments = sys.argv[1:]
    try:
        django.setup()
        if arguments in ([], ["help"], ["-h"], ["--help"]):
            print(_help_page())
        elif arguments in (["version"], ["--version"]):
            print(version("flakeboard"))
        else:
            execute_from_command_line(["flakeboard", *arguments])
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        print("\nStopped. Nothing is lost: run the same command to go on.", file=sys.stderr)
        sys.exit(130)
    finally:
        gc.freeze()  # skips a slow garbage collection at exit


def _help_page() -> str:
    """List our own commands, leaving out Django's."""
    lines = ["Usage: flakeboard COMMAND [--help]", ""]
    for name, app in sorted(get_commands().items()):
        if app in OUR_APPS:
            lines.append(f"  {name:<10}{load_command_class(app, name).help}")
    return "\n".join(lines)
