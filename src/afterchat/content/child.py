"""The process in which a file's bytes are parsed. It reads one job from standard input, and prints the answer."""

import json
import sys
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

from afterchat.content.unreadable import is_disk_full, reason
from afterchat.system import processes


def _run(job: str, source: str, target: str, **arguments: Any) -> object:
    if job == "scale":
        from afterchat.content import pictures

        return pictures.scale(Path(source), Path(target), **arguments)
    if job == "cells":
        from afterchat.content import cells

        cells.write(Path(source), Path(target))
        return None
    from afterchat.content import extraction

    if job == "unpack":
        extraction.unpack(Path(source), Path(target), **arguments)
        return None
    return asdict(extraction.extract(Path(source), Path(target), **arguments))


def main() -> None:
    request = json.load(sys.stdin)
    # The parent keeps the time too, but it may be killed first.
    processes.limit_this_one(*request.pop("limits"))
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
