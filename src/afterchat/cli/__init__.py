"""The command line. Its modules import nothing heavier than click until a command runs."""

import atexit
import gc
import os
import sys


def main() -> None:
    # Loading makes many objects and no garbage. Looking through them, then and at the exit, is a third of a start.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    from afterchat.cli import quick
    from afterchat.system import streams

    streams.prepare()
    arguments = [_as_utf8(argument) for argument in sys.argv[1:]]
    if (status := quick.status_of(arguments)) is not None:
        if "django" not in sys.modules:
            # The warm process has answered, and all is printed. There is nothing to close, and no need to tear down.
            os._exit(status)
        sys.exit(status)
    from afterchat.cli import top

    top.afterchat(arguments, prog_name="afterchat")


def _as_utf8(argument: str) -> str:
    """Under the C locale, Python hands over each byte above ASCII as a lone surrogate."""
    try:
        return os.fsencode(argument).decode() if sys.getfilesystemencoding() == "ascii" else argument
    except UnicodeError:
        return argument
