import json
import logging
import re
from datetime import UTC, datetime

from afterchat import config

# Tokens, and the addresses that are as good as one.
_SECRET = re.compile(r"(af[ceor]_|/api/(?:up|down)loads/|\bcode=)[^\s'\"&\\]{20,}")


class Redacting(logging.Formatter):
    """Libraries log the address of a request that failed, and a traceback may quote anything."""

    def format(self, record: logging.LogRecord) -> str:
        return _SECRET.sub(r"\1REDACTED", super().format(record))


class JsonLines(Redacting):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {
            "time": time,
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": super().format(record),
        }
        return _SECRET.sub(r"\1REDACTED", json.dumps(line | getattr(record, "fields", {})))


def start() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(
        JsonLines() if config.logs_json() else Redacting("%(asctime)s %(levelname)s %(name)s: %(message)s")
    )
    logging.basicConfig(handlers=[handler])
    logging.getLogger("afterchat").setLevel(logging.INFO)
    # A refused request is the caller's business, and Django would log each one.
    for name in ("django.request", "django.security.csrf"):
        logging.getLogger(name).setLevel(logging.ERROR)
