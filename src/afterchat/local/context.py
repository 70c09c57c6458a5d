"""What a call from the caller's own machine works with."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from afterchat.domain.caller import Caller
from afterchat.domain.uploads import Download, Upload
from afterchat.local import git
from afterchat.schemas.base import Out


class Store(Protocol):
    def call(self, caller: Caller, name: str, arguments: object, *, idempotency_key: str | None = None) -> Out: ...
    def upload(self, caller: Caller, arguments: object, upload: Upload) -> Out: ...
    def download(self, caller: Caller, ref: str) -> AbstractContextManager[Download]: ...


@dataclass
class Context:
    store: Store
    caller: Caller
    # How long to wait for the verify command, and those that a command line adds to the project's.
    patience_s: float = math.inf
    more_verify: Sequence[str] = ()
    on_verifying: Callable[[Sequence[str]], object] = lambda commands: None
    # Called every second or so. If it raises, the wait ends and the command goes on.
    while_verifying: Callable[[], object] | None = None
    on_progress: Callable[[str, int, int], None] = lambda stage, done, total: None
    # For a start: the commit from which the run's changes count, where the work was begun before the claim.
    starts_from: str | None = None
    # Where git is asked: the current folder, or the checkout around a submodule that has no project of its own.
    folder: Path = field(default_factory=git.here)
    # Where the call may be made twice: what makes its write happen once.
    key: str | None = None

    def send(self, caller: Caller, name: str, arguments: object) -> Out:
        """Call the operation that was asked for, as against those that only prepare for it."""
        return self.store.call(caller, name, arguments, idempotency_key=self.key)
