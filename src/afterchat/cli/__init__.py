"""The command line. Its modules import nothing heavier than click until a command runs."""

import atexit
import gc
import os
import sys


def main() -> None:
    # Loading makes many objects and no garbage. Looking through them, then and at the exit, is a third of a start.
    gc.set_threshold(50_000)
    ending: list[object] = []
    atexit.register(_leave, ending)
    from afterchat.cli import quick
    from afterchat.system import streams

    streams.prepare()
    arguments = [_as_utf8(argument) for argument in sys.argv[1:]]
    try:
        if (status := quick.status_of(arguments)) is not None:
            sys.exit(status)
        from afterchat.cli import top

        top.afterchat(arguments, prog_name="afterchat")
    except SystemExit as error:
        ending.append(error.code)
        raise


def _leave(ending: list[object]) -> None:
    """Run last. A command that the warm process has answered has nothing to close, so its modules are not torn down."""
    gc.freeze()
    if ending == [0] and "django" not in sys.modules:
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        except (OSError, ValueError):  # Python reports it.
            return
        os._exit(0)


def _as_utf8(argument: str) -> str:
    """Under the C locale, Python hands over each byte above ASCII as a lone surrogate."""
    try:
        return os.fsencode(argument).decode() if sys.getfilesystemencoding() == "ascii" else argument
    except UnicodeError:
        return argument
