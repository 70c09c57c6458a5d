"""Loads Afterchat at the first call, and forks for each. It ends when its standard input does."""

import gc
import importlib
import io
import marshal
import os
import pkgutil
import resource
import select
import signal
import socket
import sys
import tempfile
import time
from pathlib import Path

# Python reads these as it starts, so a call that changes one needs a cold start.
READ_AT_THE_START = (b"PYTHON", b"LANG", b"LC_", b"LD_", b"DJANGO_")
LIMITS = (resource.RLIMIT_AS, resource.RLIMIT_FSIZE, resource.RLIMIT_NOFILE, resource.RLIMIT_CPU)


def load(is_web):
    from afterchat.ops import gateway

    gateway.load(web=is_web)
    for package in ("cli", "ops", "local", "render", "schemas", "mcp"):
        for module in pkgutil.walk_packages(
            importlib.import_module(f"afterchat.{package}").__path__, f"afterchat.{package}."
        ):
            if is_web or not module.name.startswith(("afterchat.ops.copies", "afterchat.mcp.http")):
                importlib.import_module(module.name)
    gc.freeze()


def circumstances(pid, environment):
    """What a forked process cannot take over from its caller."""
    variables = {name: value for name, value in environment.items() if name.startswith(READ_AT_THE_START)}
    spaces = [Path(f"/proc/{pid}/ns/{kind}").readlink() for kind in ("net", "mnt", "user")]
    return variables, spaces, [resource.prlimit(pid, limit) for limit in LIMITS]


def take_over(environment):
    """False if the settings are faulty, which a cold start reports in its own way."""
    from django.conf import settings
    from django.db import connections

    import afterchat.settings
    from afterchat import config
    from afterchat.errors import AfterchatError

    os.environb.clear()
    os.environb.update(environment)
    time.tzset()
    tempfile.tempdir = None
    try:
        # A harness's role names its store only in a settings file.
        config.use_settings(None)
        settings.DATABASES = {"default": afterchat.settings.database()}
    except AfterchatError:
        return False
    os.environb.clear()
    os.environb.update(environment)
    del connections["default"]
    connections.settings = connections.configure_settings(settings.DATABASES)
    return True


def reopen_streams():
    sys.stdin = sys.__stdin__ = open(0, closefd=False, encoding=sys.stdin.encoding, errors=sys.stdin.errors)  # noqa: SIM115
    for number, name in ((1, "stdout"), (2, "stderr")):
        old = getattr(sys, name)
        raw = open(number, "wb", 0 if old.write_through else -1, closefd=False)  # noqa: SIM115
        new = io.TextIOWrapper(
            raw, old.encoding, old.errors, line_buffering=number == 2, write_through=old.write_through
        )
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)


def answer(client):
    """Returns only in the process that is to run the command. The other stays to report how that one ends."""
    _, streams, _, _ = socket.recv_fds(client, 1, 3)
    with client.makefile("rb") as request:
        caller, arguments, environment, folder, mask = marshal.load(request)
    is_alike = circumstances(caller, environment) == circumstances(os.getpid(), os.environb)
    if not is_alike or any(map(os.isatty, streams)) or not take_over(environment):
        client.sendall(bytes(4))
        os._exit(0)
    pid = os.fork()
    if not pid:
        client.close()
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        os.chdir(folder)
        os.umask(mask)
        reopen_streams()
        sys.argv = [os.fsdecode(one) for one in arguments]
        return
    try:
        for stream in streams:
            os.close(stream)
        client.sendall(pid.to_bytes(4, "big"))
        if client in select.select([client, os.pidfd_open(pid)], [], [])[0]:
            os.kill(pid, signal.SIGKILL)  # The client was killed.
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        client.sendall(code.to_bytes(4, "big", signed=True))
    finally:
        os._exit(0)


def serve(kind, listener):
    is_loaded = False
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        if not is_loaded:
            load(kind == "web")
            is_loaded = True
        client, _ = listener.accept()
        if not os.fork():
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            listener.close()
            return answer(client)
        client.close()
    os._exit(0)


serve(sys.argv[1], socket.socket(fileno=int(sys.argv[2])))
importlib.import_module("afterchat.cli").main()
