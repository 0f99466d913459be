"""Structured logs: one line of JSON a record, with secrets taken out."""

import json
import logging
from datetime import UTC, datetime

from analysis.redaction import redact

# A record's other attributes came from `extra=`, and are logged. Django adds `request`, and Celery `data`.
_NOT_LOGGED = set(vars(logging.makeLogRecord({}))) | {"message", "request", "data"}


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
