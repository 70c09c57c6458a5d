"""What a role's program printed: its answer, and where it says so, its cost and its session."""

import json
import re
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from afterchat.content import masking
from afterchat.domain import citations
from afterchat.domain.harness_words import Failure
from afterchat.harness import usage_limits
from afterchat.text.controls import UNSTORABLE

OUTPUT_BYTES, ERROR_BYTES = 64 * 1024**2, 64 * 1024
_TEXT_CHARS = 50_000
_NOTICE_CHARS = 500


class Reply(BaseModel):
    text: str = ""
    cost_usd: float | None = None
    session: str | None = None
    error: str = ""
    failure: Failure | None = None
    # Whether the client itself says that it is limited. Such a failure is waited out, and uses up no retry.
    is_usage_limit: bool = False
    exit_code: int | None = None
    duration_ms: int = 0


def uncited(text: str) -> str:
    """Break up a text's citations. The store refuses one of what is not there, and nobody is left to correct it."""
    return citations.IN_TEXT.sub(lambda found: found[0].replace("#", " #"), text)


def read(printed: str, errors: str, exit_code: int | None, secrets: list[bytes], *, is_preset: bool = False) -> Reply:
    """Parse what a role printed. `exit_code` is None for one that was stopped at its time limit.

    Its texts are masked after they are parsed, since a mask may break JSON, and before they are cut, since half a
    secret would not be recognised.
    """
    reply = Reply(exit_code=exit_code)
    whole = printed.strip()
    parts = [whole] if whole.startswith("{\n") else whole.split("\n")
    # Among prose, a line that only looks like a client's may be anything that the role printed.
    is_json = is_preset or all(one.startswith("{") for one in parts if one.strip())
    prose = []
    for part in parts:
        may_be_data = is_json or '"total_cost_usd"' in part
        if not (may_be_data and _take(reply, _object(part))):
            prose.append(part)
    if len(prose) == len(parts) or not (is_json or reply.text):
        reply.text = "\n".join(prose)
    text = masking.masked(UNSTORABLE.sub("\ufffd", reply.text.strip()), secrets, tokens=True)
    if len(text) > _TEXT_CHARS:
        text = f"[{len(text) - _TEXT_CHARS:,} characters before]\n{text[-_TEXT_CHARS:]}"
    reply.text = text
    if exit_code is None:
        reply.failure, reply.error = "timeout", "It was stopped at its time limit."
    elif exit_code or reply.error:
        _explain(reply, errors, secrets)
    return reply


def _explain(reply: Reply, errors: str, secrets: list[bytes]) -> None:
    """Choose the error to show for a turn that has failed, and tell a limit from a crash."""
    is_reported = bool(reply.error)
    # A notice may be all that it printed, with only warnings on standard error.
    is_a_notice = len(reply.text) < _NOTICE_CHARS and usage_limits.NOTICE.search(reply.text)
    error = reply.error or (reply.text if is_a_notice else errors.strip() or reply.text)
    reply.error = masking.masked(UNSTORABLE.sub("\ufffd", error), secrets, tokens=True)[-1000:]
    looks_limited = bool(usage_limits.RATE_LIMIT.search(reply.error))
    reply.is_usage_limit = bool(usage_limits.NOTICE.search(reply.error)) or (is_reported and looks_limited)
    reply.failure = "rate_limit" if reply.is_usage_limit or looks_limited else "crash"


def _message(error: object) -> str:
    """Find the words in a client's error, which each nests in its own way."""
    match error:
        case str(text) | {"message": str(text)} | {"data": {"message": str(text)}} if text:
            return text
    return json.dumps(error, ensure_ascii=False)


def _claudes_error(said: dict[str, Any], text: str) -> str:
    errors = said["errors"] if isinstance(said.get("errors"), list) else []
    words = " ".join(dict.fromkeys(filter(None, [text, *map(_message, errors)]))) or str(said.get("subtype"))
    status = str(said.get("api_error_status") or "")
    return words if status in words else f"{words} (HTTP {status})"


def _object(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if text.startswith("{"):
            return dict(json.loads(text))
    return {}


def _take(reply: Reply, said: dict[str, Any]) -> bool:
    """Copy a client's JSON message into the reply. Returns whether its form is a known one."""
    match said:
        case {"type": "result"} | {"total_cost_usd": _}:
            reply.text, reply.session = str(said.get("result") or ""), _session(said.get("session_id"))
            reply.cost_usd = _dollars(said.get("total_cost_usd"))
            reply.error = _claudes_error(said, reply.text) if said.get("is_error") else ""
        case {"type": "thread.started", "thread_id": session}:
            reply.session = _session(session)
        case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
            reply.text = text
        case {"type": "turn.failed", "error": error} | {"type": "error", "sessionID": _, "error": error}:
            reply.error = _message(error)
        case {"session_id": session} if "response" in said or "error" in said:
            reply.text, reply.session = str(said.get("response", "")), _session(session)
            reply.error = _message(said["error"]) if said.get("error") else ""
        case {"type": "text", "sessionID": session, "part": {"text": str(text)}}:
            reply.text, reply.session = text, _session(session)
        # OpenCode says 0 for a model whose price it does not know.
        case {"type": "step_finish", "sessionID": session, "part": {"cost": cost}}:
            total = (reply.cost_usd or 0) + (_dollars(cost) or 0)
            reply.cost_usd = total or None
            reply.session = _session(session)
        case _:
            return False
    return True


def _session(value: object) -> str | None:
    return value if isinstance(value, str) and re.fullmatch(r"\w[\w-]{0,100}", value) else None


def _dollars(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value < 10_000 else None
