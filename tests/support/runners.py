"""A runner as a process of its own, on a machine of its own as far as a network namespace makes one."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from shlex import quote
from types import SimpleNamespace

from afterchat import config
from afterchat.content import leaks
from tests.support.embeddings import eventually
from tests.support.processes import COMMAND, FORKED_COMMAND, ROOT, needs, serving
from tests.support.workspaces import EXECUTORS, engine_variables

HERE = SimpleNamespace(enter=[], host="127.0.0.1")
NOBODY = 65534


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
        yield SimpleNamespace(enter=enter, host=ours, own=theirs)


def with_mounts(script):
    """What to put before a command, for it to have mounts that only it sees."""
    return ["unshare", "--mount", "--propagation", "private", "sh", "-ec", f'{script}\nexec "$@"', "sh"]


@contextmanager
def ordinary_laptop():
    """One whose account is not root, whoever runs the tests."""
    with tempfile.TemporaryDirectory() as home:
        laptop = Laptop(home)
        if os.geteuid() == 0:
            for path in (home, *Path(home).rglob("*")):
                os.chown(path, NOBODY, NOBODY)
            as_nobody = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
            laptop.network = SimpleNamespace(enter=[*with_mounts(_showing_python()), *as_nobody], host=HERE.host)
        yield laptop
        assert laptop.data.stat().st_uid != 0


def _showing_python():
    """Python and the project may lie in root's home."""
    paths = sorted({Path(one).resolve() for one in (sys.base_prefix, sys.prefix, ROOT)})
    closed = {folder for path in paths for folder in path.parents if not folder.stat().st_mode & 1}
    lines = [f"exec {number}<{quote(str(path))}" for number, path in enumerate(paths, 3)]
    lines += [f"mount -nt tmpfs -o mode=755 none {quote(str(one))}" for one in closed if closed.isdisjoint(one.parents)]
    for number, path in enumerate(paths, 3):
        lines.append(f"mkdir -p {quote(str(path))}; mount -nc --rbind /proc/self/fd/{number} {quote(str(path))}")
        lines.append(f"exec {number}<&-")
    return "\n".join(lines)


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
        # Or each runner would spend seconds on compiling the patterns of secrets.
        leaks._scanner()
        patterns = self.home / ".cache/afterchat/secret-patterns"
        shutil.copytree(config.cache_folder() / patterns.name, patterns, dirs_exist_ok=True)
        # What a start offers, unless it says so itself.
        self.offers = EXECUTORS
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "SHELL": "/bin/bash",
            "AFTERCHAT_HOME": str(self.data),
        }

    def start(self, *arguments, env=None, **options):
        offers = [] if "--executor" in arguments else [f"--executor={one}" for one in self.offers]
        # A forked process can join another network, but not other mounts.
        program = COMMAND if "--mount" in self.network.enter else FORKED_COMMAND
        command = [*self.network.enter, *program, "runner", "start", *map(str, arguments), *offers]
        options.setdefault("stdin", subprocess.DEVNULL)
        return subprocess.Popen(command, env=self.env | engine_variables() | (env or {}), text=True, **options)

    def refusal(self, *arguments, **options):
        with self.start(*arguments, stderr=subprocess.PIPE, **options) as process:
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
