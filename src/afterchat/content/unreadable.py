import errno

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Unreadable(Exception):
    """Why bytes have no text, as a clause: "it is encrypted"."""


class OverLimit(Unreadable):
    """A limit that ends the reading of a whole archive, and not of one member alone."""


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in _NO_ROOM


def reason(error: Exception) -> str:
    """Say why a file has no text, whatever a library raised. A full disk is not the file's fault, and is raised."""
    if is_disk_full(error):
        raise error
    if isinstance(error, Unreadable):
        return str(error)
    if isinstance(error, MemoryError):
        return "reading it takes more memory than is allowed"
    detail = " ".join(ascii(str(error))[1:-1].split())[:120] or type(error).__name__
    return f"it is cut short or damaged ({detail})"
