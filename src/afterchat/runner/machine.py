"""What the machine's owner lets its runner do. The runner holds to it, whatever the server asks."""

import json
import logging
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from shlex import join

from afterchat.content.masking import secrets_in
from afterchat.errors import NotFound, Refused
from afterchat.schemas.runners import Spec
from afterchat.system.disk import lies_in

logger = logging.getLogger(__name__)
_LOGIN_S = 15
_DUMP = "import json, os, sys; json.dump(dict(os.environ), open(sys.argv[1], 'w'))"


@dataclass(frozen=True)
class Reach:
    """What sandboxes and containers may reach of the machine."""

    ports: tuple[int, ...] = ()
    is_whole_network: bool = False


@dataclass(frozen=True)
class Machine:
    # It has a folder for each workspace.
    folder: Path
    roots: tuple[Path, ...] = ()
    offered: tuple[str, ...] = ("sandbox", "container", "native")
    # For native commands on a person's machine. On a server's, they get a home of their own and few variables.
    login: dict[str, str] | None = None
    # On a person's machine. On a server's, its settings decide.
    reach: Reach | None = None
    # By workspace. Another in the same folder can read those files, so they are masked in all.
    shared_secrets: dict[str, list[bytes]] = field(default_factory=dict)

    @cached_property
    def secrets(self) -> list[bytes]:
        """The secrets in the environment. A native command can read them, and any command may find one in a file."""
        return secrets_in(os.environ) + secrets_in(self.login or {})

    def allowed(self, spec: Spec) -> Reach:
        return self.reach or Reach(tuple(spec.host_ports), spec.host_network)

    def take(self) -> None:
        (self.folder / "runner.pid").write_text(str(os.getpid()))

    def is_ours(self) -> bool:
        """Whether this process is still the runner. One that was replaced must not touch its successor's workspaces."""
        with suppress(OSError):
            return (self.folder / "runner.pid").read_text() == str(os.getpid())
        return True

    def directory(self, spec: Spec) -> Path | None:
        """The user's folder that the workspace is opened in."""
        if spec.executor not in self.offered:
            raise Refused(f"the machine's owner does not offer {spec.executor}")
        if not spec.directory:
            return None
        if not self.roots:
            raise Refused("this runner has no roots. Its owner can start it with `--root FOLDER`")
        given = os.path.expanduser(spec.directory)  # noqa: PTH111
        roots = ", ".join(map(str, self.roots))
        tried = [Path(os.path.realpath(root / given)) for root in self.roots]
        if not (within := [one for one in tried if any(map(one.is_relative_to, self.roots))]):
            raise Refused(f"{spec.directory} is outside this runner's roots, which are: {roots}")
        if not (found := next(filter(os.path.isdir, within), None)):
            raise NotFound(f"{spec.directory} is not a folder on that machine. Its roots are: {roots}")
        own = self.folder.parent
        if lies_in(found, own) or (spec.executor != "native" and lies_in(own, found)):
            raise Refused(f"{found} would expose the runner's own files. Name a project's folder")
        return found


def login_environment() -> dict[str, str]:
    """The environment of the user's terminal. A service manager starts the runner with hardly a PATH."""
    import pwd

    shell = os.environ.get("SHELL") or pwd.getpwuid(os.getuid()).pw_shell or "/bin/sh"
    # Into a file, since a profile may print anything, and may leave a process that holds a pipe open.
    with tempfile.NamedTemporaryFile() as file:
        dump = join([sys.executable, "-I", "-S", "-c", _DUMP, file.name])
        quiet = subprocess.DEVNULL
        with suppress(OSError, subprocess.TimeoutExpired):
            command = [shell, "-l", "-i", "-c", dump]
            subprocess.run(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True, timeout=_LOGIN_S)
        try:
            found: dict[str, str] = json.loads(file.read())
        except ValueError:
            logger.warning("%s did not give its environment, so commands get that of the runner.", shell)
            found = dict(os.environ)
    # The user's own token must not turn up in a model's `env`.
    return {name: value for name, value in found.items() if not name.startswith("AFTERCHAT_")}
