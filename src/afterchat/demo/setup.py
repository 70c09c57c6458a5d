"""What the demo is played on: a clock that can be set back, a real repository, and actors who call operations."""

import os
import shutil
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from unittest.mock import patch

from afterchat.domain.caller import OWNER, Caller
from afterchat.domain.uploads import Upload
from afterchat.errors import Refused
from afterchat.local import checkouts, git
from afterchat.local.calls import Calls
from afterchat.ops import gateway

_AUTHOR = {f"GIT_{who}_{what}": "demo" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


class Stage:
    def __init__(self, folder: Path) -> None:
        self.repository = folder / "ferry"
        self.behind = timedelta()

    @contextmanager
    def set(self) -> Iterator[None]:
        if not shutil.which("git"):
            raise Refused("The demo makes a small repository, and needs git for that. Install git.")
        self.repository.mkdir()
        self.git("init", "--initial-branch", "main")
        with chdir(self.repository), patch("django.utils.timezone.now", lambda: datetime.now(UTC) - self.behind):
            yield

    def ago(self, **span: float) -> None:
        self.behind = timedelta(**span)

    def git(self, *arguments: str) -> None:
        """Run git without the user's own settings, which may sign commits or run hooks."""
        now = (datetime.now(UTC) - self.behind).isoformat(timespec="seconds")
        dates = {"GIT_AUTHOR_DATE": now, "GIT_COMMITTER_DATE": now}
        git.run(self.repository, *arguments, environment=_AUTHOR | dates | {"GIT_CONFIG_GLOBAL": os.devnull})

    def commit(self, message: str, files: dict[str, str]) -> None:
        for name, text in files.items():
            (self.repository / name).write_text(text, encoding="utf-8")
        self.git("add", "--all")
        self.git("commit", "--message", message)


class Player:
    def __init__(self, name: str, project: str = "FERRY", *, has_checkout: bool = False) -> None:
        self.name, self.project, self.has_checkout = name, project, has_checkout

    def __call__(self, operation: str, /, **arguments: Any) -> Any:
        checkout = checkouts.of(git.here(), with_facts=True) if self.has_checkout else None
        caller = Caller(self.name, "demo", checkout, consent="page" if self.name == OWNER else None)
        return Calls(gateway, caller).call(operation, arguments)

    def task(self, title: str, **more: Any) -> str:
        return str(self("create_task", project=self.project, title=title, **more).ref)

    def note(self, kind: str, title: str, body: str = "", **more: Any) -> str:
        return str(self("create_note", project=self.project, kind=kind, title=title, body=body, **more).ref)

    def file(self, name: str, content: bytes, **more: Any) -> str:
        arguments = {"project": self.project, "name": name, **more}
        return gateway.upload(Caller(self.name, "demo"), arguments, Upload([content])).ref
