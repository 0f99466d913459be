"""Structured logs: one line of JSON a record, with secrets taken out."""

import json
import logging
import threading
from dataclasses import dataclass
from datetime import UTC, datetime

from analysis.redaction import redact

# A record's other attributes came from `extra=`, and are logged. Django adds `request`, and Celery `data`.
_NOT_LOGGED = set(vars(logging.makeLogRecord({}))) | {"message", "request", "data"}

REPEAT_AFTER_SECONDS = 60
MOST_ERRORS_REMEMBERED = 1000


@dataclass
class _Repeats:
    logged_at: float
    left_out: int = 0


class RepeatedErrorFilter(logging.Filter):
    """Logs the same exception at most once a minute, so that a lasting fault can't flood the log.

    The next record of it says how many were left out. Records without an exception all pass.
    """

    def __init__(self) -> None:
        super().__init__()
        self._repeats: dict[tuple[str, str], _Repeats] = {}
        self._lock = threading.Lock()

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.exc_info:
            return True
        key = (record.name, repr(record.exc_info[1]))
        with self._lock:
            repeats = self._repeats.get(key)
            if repeats and record.created - repeats.logged_at < REPEAT_AFTER_SECONDS:
                repeats.left_out += 1
                return False
            if repeats and repeats.left_out:
                record.repeats_left_out = repeats.left_out
            if len(self._repeats) >= MOST_ERRORS_REMEMBERED:
                self._repeats.clear()
            self._repeats[key] = _Repeats(logged_at=record.created)
        return True


class FieldsFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        for name, value in vars(record).items():
            if name not in _NOT_LOGGED:
                fields[name] = value
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        return json.dumps({name: redact(str(value)) for name, value in fields.items()})
