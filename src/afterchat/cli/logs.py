import logging
import re

# Tokens, and the addresses that are as good as one.
_SECRET = re.compile(r"(af[ceor]_|/api/(?:up|down)loads/|\bcode=)[^\s'\"&]{20,}")


class Redacting(logging.Formatter):
    """Libraries log the address of a request that failed, and a traceback may quote anything."""

    def format(self, record: logging.LogRecord) -> str:
        return _SECRET.sub(r"\1REDACTED", super().format(record))
