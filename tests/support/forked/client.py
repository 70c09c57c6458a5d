"""Hands this call to the fork server, passes signals on, and ends as the forked process does."""

# The cold command's path is put here when this file is copied.
COLD = None

import _signal  # noqa: E402  These two load at once, unlike `signal` and `socket`.
import _socket  # noqa: E402
import marshal  # noqa: E402
import os  # noqa: E402
import sys  # noqa: E402

# Django's apps cannot change once they are loaded, and only these load those for sign-in.
WITH_SIGN_IN = {"serve", "backup", "restore", "import", "export", "erase"}

kind = "web" if WITH_SIGN_IN & set(sys.argv) else "plain"
if "afterchat.content.child" in sys.argv:
    kind = "parser"
if "afterchat.search.meaning.prepare" in sys.argv:
    kind = "model"
server = _socket.socket(_socket.AF_UNIX)
server.connect(os.path.join(os.path.dirname(sys.argv[0]), kind))
streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
server.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
mask = os.umask(0)
os.umask(mask)
# As bytes, since the two processes may differ in their locales.
arguments = [os.fsencode(one) for one in sys.argv]
server.sendall(marshal.dumps((os.getpid(), arguments, dict(os.environb), os.getcwdb(), mask)))
pid = int.from_bytes(server.recv(4), "big")
if not pid:
    os.execv(COLD, [COLD, *sys.argv[1:]])
for number in (_signal.SIGINT, _signal.SIGTERM, _signal.SIGHUP):
    _signal.signal(number, lambda number, _: os.kill(pid, number))
# Whoever reads them must see their end when the forked process closes them.
for number in range(3):
    os.close(number)
code = int.from_bytes(server.recv(4), "big", signed=True)
if code < 0:
    if -code != _signal.SIGKILL:
        _signal.signal(-code, _signal.SIG_DFL)
    os.kill(os.getpid(), -code)
os._exit(code)
