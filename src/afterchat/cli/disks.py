"""A full or failing disk, as a command meets it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO


@contextmanager
def explaining_disks() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        from afterchat.ops.core import faults

        if not (explained := faults.of_a_disk(error)):
            raise
        try:
            sys.stdout.flush()
        except OSError:
            drop_output(sys.stdout)
        raise explained from None


def drop_output(stream: TextIO) -> None:
    """Give up what could not be printed. Python would try again as it ends, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
