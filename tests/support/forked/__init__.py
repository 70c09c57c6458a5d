"""Processes that start many times as fast, by forking one that has already loaded the code.

Each is still a real process, with the caller's streams, folder and environment. The caller's child is only a client
that stands for it, so a test that traces or measures a process, or is about its start, starts it cold.
"""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

HERE = Path(__file__).parent
# The modules that Afterchat itself starts with `python -P -m`.
_CHILDREN = (
    "afterchat.background.backup_process",
    "afterchat.cli.warm_process",
    "afterchat.content.child",
    "afterchat.local.verifier",
    "afterchat.search.meaning.prepare",
)


@contextmanager
def fork_servers(folder, cold_command):
    """Run the servers, and put the programs `afterchat` and `python` that call them in the folder."""
    folder.mkdir()
    for name, cold in (("afterchat", cold_command), ("python", sys.executable)):
        start = f"#!{sys.executable} -IS\nCOLD = {cold!r}\n"
        (folder / name).write_text(start + (HERE / "client.py").read_text().partition("\nCOLD = None\n")[2])
        (folder / name).chmod(0o755)
    with ExitStack() as stack:
        for kind in ("plain", "web", "parser", "model"):
            with socket.socket(socket.AF_UNIX) as listener:
                listener.bind(str(folder / kind))
                listener.listen(64)
                server = subprocess.Popen(
                    [sys.executable, "-m", "tests.support.forked.server", folder, kind, str(listener.fileno())],
                    cwd=HERE.parents[2],
                    pass_fds=[listener.fileno()],
                    stdin=subprocess.PIPE,
                )
            stack.enter_context(server)
        yield


def use(folder):
    """Take the Python processes that Afterchat starts from the fork servers too, and send signals past the clients."""
    start, send_signal = subprocess.Popen.__init__, subprocess.Popen.send_signal

    def start_forked(process, args, *others, **options):
        if isinstance(args, list) and args[:3] == [sys.executable, "-P", "-m"] and args[3] in _CHILDREN:
            args = [str(folder / "python"), *args[1:]]
        start(process, args, *others, **options)

    def signal_the_forked_one(process, number):
        try:
            os.kill(int((folder / str(process.pid)).readlink().name), number)
        except (FileNotFoundError, ProcessLookupError):
            send_signal(process, number)

    subprocess.Popen.__init__ = start_forked
    subprocess.Popen.send_signal = signal_the_forked_one
