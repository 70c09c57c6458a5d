"""The process in which a file's bytes are parsed. It reads one job from standard input, and prints the answer."""

import json
import sys
import warnings
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from afterchat.content.unreadable import is_disk_full, reason


def _limit(memory: int, seconds: int) -> None:
    if sys.platform != "win32":
        import resource

        # The parent keeps the time too, but it may be killed first.
        for limit, most in ((resource.RLIMIT_AS, memory), (resource.RLIMIT_CPU, seconds), (resource.RLIMIT_CORE, 0)):
            with suppress(ValueError, OSError):  # macOS does not limit memory.
                resource.setrlimit(limit, (most, most))


def _run(job: str, source: str, target: str, **arguments: Any) -> object:
    if job == "scale":
        from afterchat.content import pictures

        return pictures.scale(Path(source), Path(target), **arguments)
    from afterchat.content import extraction

    if job == "unpack":
        extraction.unpack(Path(source), Path(target), **arguments)
        return None
    return asdict(extraction.extract(Path(source), Path(target), **arguments))


def main() -> None:
    request = json.load(sys.stdin)
    _limit(*request.pop("limits"))
    warnings.simplefilter("ignore")
    # openpyxl takes numpy if it is there, whose threads alone would reserve much of the memory that is allowed.
    sys.modules["numpy"] = None  # type: ignore[assignment]
    try:
        answer = {"result": _run(**request)}
    except Exception as error:  # noqa: BLE001
        answer = {"disk_full": True} if is_disk_full(error) else {"unreadable": reason(error)}
    print(json.dumps(answer))


if __name__ == "__main__":
    main()
