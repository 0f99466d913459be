"""The real settings, on a scratch data folder and with nothing of the developer's own."""

import atexit
import os
import shutil
import tempfile

_home = tempfile.mkdtemp(prefix="flakeboard-tests-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
for _name in list(os.environ):
    if _name.startswith("FLAKEBOARD_") or _name in (
        *("DATABASE_URL", "REDIS_URL", "GITHUB_TOKEN", "GITHUB_WEBHOOK_SECRET"),
    ):
        del os.environ[_name]
os.environ["FLAKEBOARD_HOME"] = _home
os.environ["DATABASE_URL"] = os.environ.get("TEST_DATABASE_URL", "")
os.environ["GITHUB_API_URL"] = "http://127.0.0.1:9"  # a test that needs GitHub starts a fake one

from flakeboard.settings import *  # noqa: E402, F403

_database = DATABASES["default"]  # noqa: F405
if "sqlite" in _database["ENGINE"]:
    # A file, as in production: threads and child processes can then share it.
    _database["TEST"] = {"NAME": f"{_home}/test.sqlite3"}
    _database["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
else:
    _database["TEST"] = {"NAME": f"test_flakeboard_{os.getpid()}"}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
