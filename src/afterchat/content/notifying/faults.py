"""Why a message was not delivered, in our own words. A library's words, or a server's, may quote the address."""

import logging
import re
import smtplib
import socket
import ssl
import sys

from afterchat.content.notifying import guard

# How long a server may take to answer. Apprise's four seconds would make a slow one get a message twice.
ANSWER_S = 15
FORMS = (
    "Write one such as ntfys://ntfy.sh/TOPIC, tgram://BOT_TOKEN/CHAT_ID, mailtos://USER:PASSWORD@example.com or a "
    "webhook's https:// address. Apprise's documentation has every form"
)
_CAUSES: dict[type[BaseException], str] = {
    guard.NotPublic: guard.NOT_PUBLIC,
    socket.gaierror: "its host's name cannot be looked up",
    ConnectionRefusedError: "its host refused the connection",
    TimeoutError: "its host did not answer in time",
    ssl.SSLCertVerificationError: "its host's certificate is not trusted",
    ssl.SSLError: "no secure connection could be made",
    smtplib.SMTPAuthenticationError: "the mail server refused the user or the password",
    smtplib.SMTPException: "the mail server did not take the message",
    OSError: "the connection failed",
}
_UNKNOWN = "the service did not take the message. Check the address"


class Unusable(Exception):
    """Its text is safe to show."""


def described(error: BaseException | None) -> str:
    chain = []
    while error and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    for cause, words in _CAUSES.items():
        if any(isinstance(one, cause) for one in chain):
            return words
    return _UNKNOWN


def of_a_status(status: int) -> str:
    if 300 <= status < 400:
        return f"the service answered {status}, a redirect. Add the address that it leads to"
    return f"the service answered {status}"


class Listener(logging.Handler):
    """Learns why Apprise failed, which it only logs."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.why = _UNKNOWN

    def emit(self, record: logging.LogRecord) -> None:
        if status := re.search(r"error=([1-5][0-9]{2})", record.getMessage()):
            self.why = of_a_status(int(status[1]))
        elif self.why == _UNKNOWN:
            self.why = described(sys.exception())
