"""The command line. Its modules import nothing heavier than click until a command runs."""

import atexit
import gc
import os
import sys


def main() -> None:
    # Loading makes many objects and no garbage. Looking through them, then and at the exit, is a third of a start.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    from afterchat.system import streams

    streams.prepare()
    arguments = [_as_utf8(argument) for argument in sys.argv[1:]]
    try:
        status = _without_click(arguments)
    except KeyboardInterrupt:
        sys.exit("\nAborted!")
    if status is not None:
        if "django" not in sys.modules:
            # The warm process has answered, and all is printed. There is nothing to close, and no need to tear down.
            os._exit(status)
        sys.exit(status)
    from afterchat.cli import top

    top.afterchat(arguments, prog_name="afterchat")


def _without_click(arguments: list[str]) -> int | None:
    """Run a hook or a quick command, and give its exit status. None if it must be run as any other."""
    if arguments[:1] != ["hook"]:
        from afterchat.cli import quick

        return quick.status_of(arguments)
    from afterchat.cli.hooks import call, responding

    if not (hook := call.as_connect_wrote_it(arguments)):
        return None
    responding.respond(hook)
    return 0


def _as_utf8(argument: str) -> str:
    """Under the C locale, Python hands over each byte above ASCII as a lone surrogate."""
    try:
        return os.fsencode(argument).decode() if sys.getfilesystemencoding() == "ascii" else argument
    except UnicodeError:
        return argument
