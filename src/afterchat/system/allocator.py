"""Making glibc return freed memory to the system. Other C libraries do so by themselves."""

import sys
from contextlib import suppress

# From malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGE_BYTES = 2 * 1024**2


def return_large_blocks() -> None:
    """Have large blocks returned when freed. By default each thread's arena may keep up to 64 MB of them."""
    _call("mallopt", _M_MMAP_THRESHOLD, _LARGE_BYTES)
    _call("mallopt", _M_TRIM_THRESHOLD, _LARGE_BYTES)


def return_free_memory() -> None:
    """Return the free memory of all threads' arenas. A server would otherwise stay at the sum of their peaks."""
    _call("malloc_trim", 0)


def _call(function: str, *arguments: int) -> None:
    if sys.platform == "linux":
        import ctypes

        with suppress(AttributeError, OSError):  # musl may have no such function.
            getattr(ctypes.CDLL(None), function)(*arguments)
