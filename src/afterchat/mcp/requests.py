"""What a chat sends to the warm process."""

from typing import NamedTuple


class Chat(NamedTuple):
    agent: str | None
    pid: int
    # As `system/liveness.py` names it.
    process: str


class Request(NamedTuple):
    """One line from the client, with all that is needed to answer it. So any process can, and none keeps a session."""

    chat: Chat
    opening: str | None
    line: str
    key: str
    # Whether its thread ends with it.
    is_extra: bool
    wants_progress: bool = False
