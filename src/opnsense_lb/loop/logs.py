"""Log lines, as text or JSON. One record is one line, whatever the cluster or the firewall put in it."""

from __future__ import annotations

import json
import logging
from datetime import UTC, datetime
from traceback import extract_tb

from opnsense_lb.collection import PassError

log = logging.getLogger("opnsense_lb")


def start_logging(style: str, verbose: bool) -> None:
    """Libraries' warnings take the same form, so that a JSON log holds nothing else."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines() if style == "json" else TextLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    log.setLevel(logging.DEBUG if verbose else logging.INFO)


class TextLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        message = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in record.getMessage())
        return f"{_time(record)} {record.levelname.lower():7} {message}"


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"time": _time(record), "level": record.levelname.lower(), "message": record.getMessage()}
        return json.dumps(line | getattr(record, "fields", {}))


class ProblemLog:
    """Problems that last: each is logged when it starts or changes, and when it ends."""

    def __init__(self) -> None:
        self._messages: dict[str, str] = {}

    def report(self, topic: str, message: str, level: int = logging.WARNING, **fields: object) -> None:
        if self._messages.get(topic) != message:
            self._messages[topic] = message
            log.log(level, message, extra={"fields": fields})

    def resolve(self, topic: str, message: str) -> None:
        if self._messages.pop(topic, None):
            log.info(message)


def explain(error: Exception) -> str:
    """Only our own errors are known to quote no secret."""
    if isinstance(error, PassError):
        return str(error)
    where = "".join(f" at {frame.filename}:{frame.lineno}" for frame in extract_tb(error.__traceback__)[-1:])
    why = f" ({error.strerror})" if isinstance(error, OSError) and error.strerror else ""
    return f"Unexpected {type(error).__name__}{why}{where}."


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
