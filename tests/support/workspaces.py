"""A server with its runner, and the executors that this machine has."""

import os
import subprocess
import time
import uuid
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from unittest.mock import patch

import psutil

from afterchat.domain import limits
from afterchat.runner import executors
from tests.support.embeddings import eventually
from tests.support.processes import needs, serving

EXECUTORS = ("sandbox", "container", "native")
IMAGE = "localhost/afterchat-test"
CONTAINER_OPTIONS = "--ulimit nofile=4096:4096 --ulimit nproc=4096:4096"
SECRET = "pl4nted-Secret-9f27c1d0e5"
faults = cache(executors.faults)


def podman():
    """The one that scripts/test-image has made. No test uses any other engine."""
    folder = os.environ.get("AFTERCHAT_TEST_PODMAN")
    return str(Path(folder, "podman")) if folder else None


def require(executor):
    if executor == "container":
        needs(podman(), "a podman from scripts/test-image in AFTERCHAT_TEST_PODMAN")
    else:
        needs(not faults()[executor], f"the executor {executor}")
    return executor


def engine_variables():
    return {"AFTERCHAT_CONTAINER_ENGINE": podman() or "no-engine", "AFTERCHAT_CONTAINER_OPTIONS": CONTAINER_OPTIONS}


@contextmanager
def hosting(*arguments, env=None, **options):
    with serving(*arguments, env=engine_variables() | (env or {}), **options) as server:
        from afterchat.store.models import Runner
        from tests.support.cast import off_the_loop

        started = time.time()
        eventually(
            lambda: off_the_loop(
                lambda: any(one.seen_at.timestamp() > started for one in Runner.objects.filter(state="up", person=None))
            )
        )
        yield server


class Shell:
    """One workspace. Calling it runs a command that must succeed, and gives its output."""

    def __init__(self, actor, **arguments):
        self.actor, self.made = actor, actor.create_workspace(**{"project": actor.home, **arguments})
        self.ref = self.made.ref

    def __call__(self, command, **arguments):
        done = self.run(command, **arguments)
        assert (done.state, done.exit_code) == ("exited", 0), done
        return done.output.strip()

    def run(self, command, **arguments):
        return self.actor.exec(**{"workspace": self.ref, "command": command, "wait_s": 40, **arguments})

    def start(self, command, **arguments):
        ref = self.run(command, wait_s=0, **arguments).ref
        eventually(lambda: self.actor.exec_control(ref=ref, wait_s=0).state != "queued")
        return ref

    def write(self, path, text):
        return self.actor.write_workspace_file(workspace=self.ref, path=path, text=text)

    def lines(self, path, **arguments):
        return self.actor.lines(f"{self.ref}:{path}", **arguments)


def sleeper():
    """A command that lasts, and that no other test runs."""
    return f"sleep 9{int.from_bytes(os.urandom(3))}"


def processes_with(text):
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if text in _command_line(pid):
                found.append(psutil.Process(pid))
    return found


def _command_line(pid):
    if not psutil.LINUX:
        return " ".join(psutil.Process(pid).cmdline())
    # Tests ask again and again while they wait, and psutil takes several times as long.
    with open(f"/proc/{pid}/cmdline", "rb", buffering=0) as file:  # noqa: PTH123
        return os.fsdecode(file.read()).replace("\0", " ").rstrip()


def files_with(text, *folders):
    """In another process, since closing a database's file would drop the locks that this one holds on it."""
    found = subprocess.run(["grep", "-rlsF", "-f", "-", *folders], input=text, capture_output=True, text=True)
    return found.stdout.splitlines()


def rows_with(text):
    from django.apps import apps

    def plain(row):
        return repr([bytes(one) if isinstance(one, memoryview) else one for one in row])

    models = apps.get_app_config("store").get_models()
    return [model.__name__ for model in models if any(text in plain(row) for row in model.objects.values_list())]


def folders_in(store):
    folders = (store / "workspaces", store / "laptop/afterchat/runner/workspaces")
    return [one for folder in folders for one in folder.glob("*") if one.is_dir()]


@contextmanager
def pretended_runner():
    """For what needs only a workspace's rows. It is up, and takes no job."""
    from afterchat.ops.workspaces import enrolment, lifecycle, presence
    from afterchat.schemas.runners import Goodbye, Hello

    runner = presence.calling_with(enrolment.enrol_own(uuid.uuid4()), "pretended")
    presence.hello(runner, Hello(os="Linux", architecture="x86_64", version="0", faults={"sandbox": ""}))
    with patch.object(lifecycle, "_START_S", 0), patch.object(limits, "MOST_EXEC_WAIT_S", 0):
        yield
    presence.goodbye(runner, Goodbye())
