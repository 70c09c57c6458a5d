"""An `afterchat` command that starts several times as fast, by forking a process that has already loaded the code.

Each call is still a real process, with the caller's streams, folder and environment. It is not the caller's child, so a
test that stops, traces or measures a process uses the cold command.
"""

import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

HERE = Path(__file__).parent


@contextmanager
def command_in(folder, cold_command):
    folder.mkdir()
    with ExitStack() as stack:
        for kind in ("plain", "web"):
            with socket.socket(socket.AF_UNIX) as listener:
                listener.bind(str(folder / kind))
                listener.listen(64)
                server = subprocess.Popen(
                    [sys.executable, "-P", HERE / "server.py", kind, str(listener.fileno())],
                    pass_fds=[listener.fileno()],
                    stdin=subprocess.PIPE,
                )
            stack.enter_context(server)
        command = folder / "afterchat"
        start = f"#!{sys.executable} -IS\nCOLD = {cold_command!r}\n"
        command.write_text(start + (HERE / "client.py").read_text().partition("\nCOLD = None\n")[2])
        command.chmod(0o755)
        yield str(command)
