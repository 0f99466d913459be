"""Structured logs: one line of JSON a record, with secrets taken out."""

import json
import logging
from datetime import UTC, datetime

from analysis.redaction import redact

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "request", "data"}


class FieldsFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _BUILT_IN},
        }
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        return json.dumps({name: redact(str(value)) for name, value in fields.items()})
