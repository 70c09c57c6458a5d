"""A runner on a person's own machine: its identity on disk, and its life as a process."""

import hashlib
import logging
import secrets
import signal
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import httpx2
from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from afterchat import config
from afterchat.content.addresses import is_loopback
from afterchat.content.web_client import client_for
from afterchat.errors import Dismissed, Invalid, Refused, Unauthorized, Unavailable
from afterchat.runner import executors
from afterchat.runner.link import Link
from afterchat.runner.machine import Machine, Reach, login_environment
from afterchat.runner.main import Runner
from afterchat.schemas.runners import Enrol, Enrolled
from afterchat.system import disk

logger = logging.getLogger(__name__)
_ENROL_WAITS_S = (0.5, 2)
_HANDOVER_S = 15
_ISOLATED = ("sandbox", "container")
_NATIVE = "`--executor native` offers commands with no sandbox: all the rights of this account, whatever --root says."
_ENROL = "Run `afterchat runner enroll NAME` on the server, and then here the command that it prints."


class Identity(BaseModel):
    url: str
    token: str = Field(repr=False)
    allows_http: bool = False
    # Of the token that it was enrolled with, which a service's command line may go on passing.
    enrolled_with: str = ""
    # The executors that the machine's owner last chose.
    offered: list[str] = []


def start(
    url: str | None,
    token: str | None,
    allow_http: bool,
    *,
    roots: Sequence[Path],
    named: Sequence[str],
    reach: Reach,
    wants_native: Callable[[], bool] | None,
) -> None:
    """Run until stopped, offering the `named` executors. `wants_native` asks the person at the terminal, if any."""
    config.home().mkdir(mode=0o700, parents=True, exist_ok=True)
    own = config.home().resolve() / "runner"
    for folder in (own, own / "workspaces"):
        folder.mkdir(mode=0o700, exist_ok=True)
    claim = FileLock(own / "runner.lock", mode=0o600, thread_local=False)
    identity = _identity(own / "identity.json", claim, url and config.origin(url, "--url"), token, allow_http)
    identity.offered = list(named) or identity.offered
    if wants_native and not identity.offered:
        identity.offered = [*_ISOLATED, "native"] if wants_native() else _isolated_only()
    offered = identity.offered or _isolated_only()
    login = login_environment() if "native" in offered else None
    runner = Runner(_link(identity), Machine(own / "workspaces", tuple(roots), tuple(offered), login, reach))

    with suppress(Timeout):
        claim.acquire(timeout=0)
        runner.tidy()

    def take_over() -> None:
        """Wait until the earlier process, which the server tells to stop, has left its workspaces."""
        _save(own / "identity.json", identity)
        with suppress(Timeout):
            claim.acquire(timeout=_HANDOVER_S)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: runner.link.stopping.set())
    # In a thread, so that a signal never has to wait for a poll, or land in the middle of an order.
    threading.Thread(target=runner.run, args=[take_over], daemon=True).start()
    while not runner.link.stopping.wait(1):  # A signal that another thread has caught does not end a wait.
        pass
    runner.stop()
    dismissal = runner.link.dismissal
    if isinstance(dismissal, Dismissed) and dismissal.why == "revoked":
        runner.clear_up([])
        (own / "identity.json").unlink(missing_ok=True)
    if isinstance(dismissal, Dismissed) and dismissal.why == "replaced":
        logger.info("%s", dismissal)  # No failure, or a service manager would start it again.
    elif dismissal:
        raise dismissal


def _isolated_only() -> list[str]:
    faults = executors.faults()
    if faults["sandbox"] and faults["container"]:
        raise Refused(f"This machine has no sandbox ({faults['sandbox']}), and no container engine. {_NATIVE}")
    logger.info("Only sandboxes and containers are offered. %s", _NATIVE)
    return list(_ISOLATED)


def _identity(file: Path, claim: FileLock, url: str | None, token: str | None, allow_http: bool) -> Identity:
    saved = None
    try:
        with suppress(FileNotFoundError):
            saved = Identity.model_validate_json(file.read_bytes())
    except ValueError:
        if not token:
            raise Refused(f"{file} is damaged. {_ENROL}") from None
    if not (saved or (url and token)):
        raise Invalid(f"This machine is not enrolled, so it needs --url and --token. {_ENROL}")
    url = url or (saved.url if saved else "")
    allow_http |= bool(saved and saved.allows_http and saved.url == url)
    if url.startswith("http:") and not (allow_http or is_loopback(httpx2.URL(url).host)):
        raise Refused(
            f"{url} is plain HTTP, so anyone on the way could read your secrets and run commands here. Use https, or "
            "pass --allow-http for a network that you trust, such as a VPN."
        )
    if saved and (not token or _digest(token) == saved.enrolled_with):
        return saved.model_copy(update={"url": url, "allows_http": allow_http})
    try:
        claim.acquire(timeout=0)
    except Timeout:
        raise Refused(
            "A runner is running from this folder. Stop it, or give this one its own AFTERCHAT_HOME."
        ) from None
    new = Identity(url=url, token=f"afr_{secrets.token_urlsafe(32)}", allows_http=allow_http)
    _enrol(new, token or "")
    _save(file, new)
    return new


def _enrol(identity: Identity, token: str) -> None:
    if not token.isprintable() or len(token) > 200:
        raise Unauthorized(f"That is no token. {_ENROL}")
    link = _link(identity)
    said = Enrol(token=token.strip(), digest=_digest(identity.token))
    identity.enrolled_with = _digest(token)
    with link.http:
        for wait in _ENROL_WAITS_S:
            with suppress(Unavailable):
                link.once("enroll", said, Enrolled)
                return
            time.sleep(wait)
        link.once("enroll", said, Enrolled)


def _digest(token: str) -> str:
    return hashlib.sha256(token.strip().encode(errors="replace")).hexdigest()


def _link(identity: Identity) -> Link:
    try:
        return Link(client_for(identity.url), identity.url, identity.token)
    except (OSError, ValueError, ImportError) as error:
        raise Unavailable(f"A proxy or certificate setting cannot be used: {error}") from None


def _save(file: Path, identity: Identity) -> None:
    disk.write_private(file, identity.model_dump_json().encode())
