"""Structured logs: one JSON object a line. No field may hold a secret or a user's row."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime

_logger = logging.getLogger("veilmesh")
_logger.addHandler(logging.NullHandler())


class Log:
    def __init__(self, process: str) -> None:
        self._process = process

    def info(self, event: str, **fields: object) -> None:
        _logger.info(event, extra={"fields": {"process": self._process, **fields}})

    def warning(self, event: str, **fields: object) -> None:
        _logger.warning(event, extra={"fields": {"process": self._process, **fields}})

    def bug(self, error: BaseException) -> None:
        """Log where an error arose, but not its text, which may quote private values."""
        stack = [f"{f.filename}:{f.lineno}" for f in traceback.extract_tb(error.__traceback__)]
        self.warning("internal-error", error=type(error).__name__, stack=stack)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        head = {"time": time, "level": record.levelname.lower(), "event": record.getMessage()}
        return json.dumps(head | getattr(record, "fields", {}))


def log_to_stderr() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonLines())
    _logger.addHandler(handler)
    _logger.setLevel(logging.INFO)
