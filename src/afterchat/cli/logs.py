import json
import logging
import re
from datetime import UTC, datetime

from afterchat import config

# Tokens, and the addresses that are as good as one.
_SECRET = re.compile(r"(af[ceor]_|/api/(?:up|down)loads/|\bcode=)[^\s'\"&\\]{20,}")


class Redacting(logging.Formatter):
    """Masks tokens: libraries log the address of a request that failed, and a traceback may quote anything."""

    def format(self, record: logging.LogRecord) -> str:
        return _SECRET.sub(r"\1REDACTED", super().format(record))


class JsonLines(Redacting):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        message = super().format(record)
        line = {"time": time, "level": record.levelname.lower(), "logger": record.name, "message": message}
        return _SECRET.sub(r"\1REDACTED", json.dumps(line | getattr(record, "fields", {})))


def start() -> None:
    handler = logging.StreamHandler()
    plain = Redacting("%(asctime)s %(levelname)s %(name)s: %(message)s")
    handler.setFormatter(JsonLines() if config.logs_json() else plain)
    logging.basicConfig(handlers=[handler])
    logging.getLogger("afterchat").setLevel(logging.INFO)
    # A refused request is the caller's business, and Django would log each one.
    for name in ("django.request", "django.security.csrf"):
        logging.getLogger(name).setLevel(logging.ERROR)
