"""Loads Afterchat at the first call, and forks for each. It ends when its standard input does."""

import atexit
import ctypes
import gc
import io
import marshal
import os
import resource
import runpy
import select
import signal
import socket
import struct
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from tests.support import forked
from tests.support.forked import preload

FOLDER = Path(sys.argv[1])
# Python reads these as it starts, so a call that changes one needs a cold start.
READ_AT_THE_START = (b"PYTHON", b"LD_", b"DJANGO_")
# The first is only for scripts/setup. CI sets it, and clients and runners are started without it.
HARMLESS = (b"PYTHON=", b"PYTHONUNBUFFERED=", b"PYTHONDONTWRITEBYTECODE=", b"PYTHONIOENCODING=utf-8")
LIMITS = (resource.RLIMIT_AS, resource.RLIMIT_FSIZE, resource.RLIMIT_NOFILE, resource.RLIMIT_CPU)


def circumstances(pid, environment):
    """What a forked process cannot take over from its caller."""
    variables = {b"%s=%s" % one for one in environment.items()}
    variables = {one for one in variables if one.startswith(READ_AT_THE_START) and not one.startswith(HARMLESS)}
    locale = environment.get(b"LC_ALL") or environment.get(b"LC_CTYPE") or environment.get(b"LANG", b"")
    spaces = [Path(f"/proc/{pid}/ns/{kind}").readlink() for kind in ("net", "mnt", "user")]
    return variables, locale.partition(b".")[2], spaces, [resource.prlimit(pid, limit) for limit in LIMITS]


def join_network(pid):
    """Move to that process's network namespace. If that fails, the circumstances still differ."""
    theirs = Path(f"/proc/{pid}/ns/net")
    if theirs.readlink() != Path("/proc/self/ns/net").readlink():
        with theirs.open() as space:
            ctypes.CDLL(None).setns(space.fileno(), 0)


def set_environment(environment):
    os.environb.clear()
    os.environb.update(environment)
    time.tzset()
    tempfile.tempdir = None


def choose_the_store_later():
    """Django is loaded already. Its database is chosen when a cold process would load it, from the settings then."""
    from django.apps import apps
    from django.conf import settings
    from django.db import connections

    import afterchat.settings
    from afterchat.ops import gateway

    really_load = gateway.load

    def load(*, web=False):
        assert apps.is_installed("oauth2_provider") or not web, "Add this command to WITH_SIGN_IN."
        with gateway._lock:
            if gateway.load is load:
                settings.DATABASES = {"default": afterchat.settings.database()}
                connections.settings = connections.configure_settings(settings.DATABASES)
                gateway.load = really_load

    with suppress(AttributeError):
        del connections["default"]
    gateway.load = load


def reopen_streams():
    is_unbuffered = bool(os.environ.get("PYTHONUNBUFFERED"))
    sys.stdin = sys.__stdin__ = open(0, closefd=False, encoding=sys.stdin.encoding, errors=sys.stdin.errors)  # noqa: SIM115
    for number, name in ((1, "stdout"), (2, "stderr")):
        old = getattr(sys, name)
        raw = open(number, "wb", 0 if is_unbuffered else -1, closefd=False)  # noqa: SIM115
        new = io.TextIOWrapper(raw, old.encoding, old.errors, line_buffering=number == 2, write_through=is_unbuffered)
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)


def link_of(client):
    """The link that leads from a client's pid to that of its forked process."""
    pid, _, _ = struct.unpack("3i", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return FOLDER / str(pid)


def take_over(client):
    """Become the process that the client stands for, or end and let the client start a cold one."""
    _, streams, _, _ = socket.recv_fds(client, 1, 3)
    with client.makefile("rb") as request:
        caller, arguments, environment, folder, mask = marshal.load(request)
    join_network(caller)
    is_alike = circumstances(caller, environment) == circumstances(os.getpid(), os.environb)
    if not is_alike or any(map(os.isatty, streams)):
        client.sendall(bytes(4))
        os._exit(0)
    link_of(client).symlink_to(str(os.getpid()))
    client.sendall(os.getpid().to_bytes(4, "big"))
    client.close()
    set_environment(environment)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.umask(mask)
    reopen_streams()
    sys.argv = [os.fsdecode(one) for one in arguments]


def run_program():
    match sys.argv[1:]:
        case ["-P", "-m", module, *arguments]:
            sys.argv[1:] = arguments
            sys.modules.pop(module, None)
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case ["-c", code, *arguments] if Path(sys.argv[0]).name == "python":
            sys.argv = ["-c", *arguments]
            exec(code, {"__name__": "__main__"})
        case _:
            from afterchat import cli

            cli.main()


def end(code):
    """End as Python does, but for freeing every object, which would take longer than most commands."""
    threading._shutdown()
    atexit._run_exitfuncs()
    if "django.db" in sys.modules:
        for connection in sys.modules["django.db"].connections.all(initialized_only=True):
            connection.close()
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    os._exit(code)


def next_call(listener, load):
    """Fork for each client, and tell it how its process ends. This returns only in a forked process."""
    events = select.poll()
    events.register(listener, select.POLLIN)
    events.register(sys.stdin, select.POLLIN)
    # By the descriptor that stands for the process.
    running = {}
    while sys.stdin.fileno() not in (ready := dict(events.poll())):
        for process, (pid, client) in list(running.items()):
            if client.fileno() in ready:
                os.kill(pid, signal.SIGKILL)  # The client was killed.
            elif process not in ready:
                continue
            code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            link_of(client).unlink(missing_ok=True)
            with suppress(OSError):
                client.sendall(code.to_bytes(4, "big", signed=True))
            events.unregister(process)
            events.unregister(client)
            os.close(process)
            client.close()
            del running[process]
        if listener.fileno() in ready:
            load()
            client, _ = listener.accept()
            pid = os.fork()
            if not pid:
                listener.close()
                for process, (_, other) in running.items():
                    os.close(process)
                    other.close()
                return client
            process = os.pidfd_open(pid)
            running[process] = pid, client
            events.register(process, select.POLLIN)
            events.register(client, select.POLLRDHUP)
    for pid, _ in running.values():
        os.kill(pid, signal.SIGKILL)
    os._exit(0)


def main(kind, listener):
    @cache
    def load():
        getattr(preload, kind)()
        gc.collect()
        gc.freeze()
        gc.set_threshold(20_000)

    forked.use(FOLDER)
    client = next_call(socket.socket(fileno=int(listener)), load)
    try:
        take_over(client)
    except (OSError, EOFError):  # The client was killed.
        os._exit(0)
    if kind in ("plain", "web"):
        choose_the_store_later()
    if kind == "web" and "serve" in sys.argv:
        from tests.support import kept_connections

        kept_connections.keep()
    # Any other end, such as a traceback or a closed pipe, is left to Python.
    try:
        run_program()
    except SystemExit as stop:
        if not isinstance(stop.code, int | None):
            raise
        code = stop.code or 0
    else:
        code = 0
    with suppress(OSError, ValueError):
        end(code)
    sys.exit(code)


main(*sys.argv[2:])
