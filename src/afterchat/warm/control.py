"""Asking after the warm process, and ending it."""

from contextlib import closing
from typing import Any
from urllib.parse import urlsplit

from afterchat import config
from afterchat.system import liveness, sockets
from afterchat.warm import client, place
from afterchat.warm.channel import Broken

# It lets the calls in progress end for so long. Their callers send the rest again.
LAST_CALLS_S = 2
_PATIENCE_S = LAST_CALLS_S + 3


def stop(holder: place.Holder) -> bool:
    liveness.end(holder.process, patience_s=_PATIENCE_S)
    return not liveness.is_running(holder.process)


def stop_unless_a_server() -> None:
    if (holder := place.holder()) and not holder.is_server:
        stop(holder)


def would_answer_us() -> bool:
    return sockets.ARE_THERE and not _asked(is_running=True)["not_used_because"]


def status() -> dict[str, Any]:
    found: dict[str, Any] = {"store": _store(), "running": False, "pid": None, "not_used_because": None}
    if not sockets.ARE_THERE:
        return found | {"not_used_because": "this system has no local sockets that it can use"}
    if holder := place.holder():
        found |= holder._asdict() | {"running": True, "log": str(place.log_file())}
        del found["process"]
    elif place.is_taken():
        return found | {"running": True, "not_used_because": "it is starting, or is in another sandbox or machine"}
    # Asking would make the data folder.
    if place.lock_file().exists():
        found |= _asked(is_running=bool(holder))
    if not config.uses_warm_process():
        found["not_used_because"] = "AFTERCHAT_WARM is off"
    return found


def _asked(*, is_running: bool) -> dict[str, Any]:
    try:
        channel, answer = client.greet(client.greeting() | {"only_asks": True}, may_start=False)
    except Broken:
        return {"not_used_because": "it does not answer, so the next call replaces it"}
    except (FileNotFoundError, ConnectionRefusedError):
        return {"not_used_because": "its socket cannot be reached"} if is_running or place.is_taken() else {}
    except OSError as error:
        return {"not_used_because": error.strerror.lower() if error.strerror else str(error)}
    with closing(channel.socket):
        verdict, why = answer.pop("verdict"), answer.pop("why", None)
    if verdict == "giving way":
        why = f"{why}, so the next call replaces it"
    return answer | {"not_used_because": why, "is_for_others": verdict == "declined"}


def _store() -> str:
    if config.server_url():
        return config.server_url()
    if url := config.database_url():
        # The rest may hold a password.
        return f"the PostgreSQL database {urlsplit(url.rpartition('@')[2]).path.rpartition('/')[2]}"
    return str(config.home())
