"""A runner as a process of its own, on a machine of its own as far as a network namespace makes one."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from tests.support.embeddings import eventually
from tests.support.processes import COMMAND, needs, serving
from tests.support.workspaces import engine_variables

HERE = SimpleNamespace(enter=[], host="127.0.0.1")


@contextmanager
def other_network():
    """Joined to this one by a pair of virtual cables. Both go with the process that holds it."""
    needs(os.geteuid() == 0 and shutil.which("ip"), "root and iproute2, for a network namespace")
    with subprocess.Popen(
        ["unshare", "--net", "sh", "-c", "echo; cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        enter, cable = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"], f"ac{holder.pid}"
        # From the range that is kept for tests of networks.
        ours, theirs = (f"198.18.{holder.pid // 64 % 256}.{holder.pid % 64 * 4 + end}" for end in (1, 2))
        for where, steps in (
            (
                [],
                f"link add {cable} type veth peer name eth0 netns {holder.pid}\n"
                f"addr add {ours}/30 dev {cable}\nlink set {cable} up",
            ),
            (enter, f"addr add {theirs}/30 dev eth0\nlink set eth0 up\nlink set lo up"),
        ):
            subprocess.run([*where, "ip", "-batch", "-"], input=steps + "\n", text=True, check=True)
        yield SimpleNamespace(enter=enter, host=ours)


def free_port(host="127.0.0.1"):
    with socket.create_server((host, 0)) as listener:
        return listener.getsockname()[1]


class Laptop:
    """An account with its home. It is given none of the server's settings."""

    def __init__(self, folder, network=HERE):
        self.home, self.network = Path(folder), network
        self.home.mkdir(parents=True, exist_ok=True)
        self.data = self.home / "afterchat"
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "SHELL": "/bin/bash",
            "AFTERCHAT_HOME": str(self.data),
        }

    def start(self, *arguments, env=None, **options):
        command = [*self.network.enter, *COMMAND, "runner", "start", *map(str, arguments)]
        return subprocess.Popen(command, env=self.env | engine_variables() | (env or {}), text=True, **options)

    def refusal(self, *arguments):
        with self.start(*arguments, stderr=subprocess.PIPE) as process:
            said = process.communicate(timeout=60)[1]
        assert process.returncode and "Traceback" not in said, said
        return said

    @contextmanager
    def running(self, *arguments, **options):
        before = _processes()
        with self.start(*arguments, **options) as process:
            try:
                eventually(lambda: _processes() - before or process.poll() is not None)
                assert process.returncode is None
                yield process
            finally:
                process.terminate()


def _processes():
    from afterchat.store.models import Runner

    return set(Runner.objects.filter(state="up").exclude(person=None).values_list("process", flat=True))


@contextmanager
def hosting_remotely(owner, laptop, *arguments, **options):
    """What it gives is the runner's process, with the server's address."""
    with serving("--no-runner", "--host", laptop.network.host, stderr=options.get("stderr")) as server:
        first = [] if owner.listed(type="runner") else ["--token", owner.enroll_runner(name="laptop").token]
        owner.grant_agent(name="builder", runners="laptop")
        with laptop.running("--url", server.url, "--allow-http", *first, *arguments, **options) as runner:
            runner.url = server.url
            yield runner
