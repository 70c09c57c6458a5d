"""Goes on with the files that a call left unfinished: extracts their text, and indexes it."""

import threading
import time
from functools import partial

from django.db import connection
from django.db.models import F

from afterchat.background import rest
from afterchat.background.faults import rest_after
from afterchat.ops import gateway
from afterchat.ops.file_contents import extraction
from afterchat.ops.indexing import files, repair
from afterchat.store import engine

_POLL_S = 1
_TURN_S = 1
_AFTER_A_FAULT_S = 60
# Calls go first, since they share the interpreter with this thread. Under constant calls it still gets on.
_GIVING_WAY_S = 0.05


def run(stopping: threading.Event) -> None:
    worker = _Worker()
    is_busy = False
    while not stopping.wait(0 if is_busy else _POLL_S):
        worker.current, is_busy = None, False
        worker.resting = {pk: until for pk, until in worker.resting.items() if until > time.monotonic()}
        try:
            is_busy = None not in worker.resting and worker.step()
        except Exception as error:  # noqa: BLE001
            worker.resting[worker.current] = time.monotonic() + rest_after(error, "Indexing a file", _AFTER_A_FAULT_S)
        if not is_busy:
            rest.wait_until_used()
    connection.close()


class _Worker:
    def __init__(self) -> None:
        # When a file that failed may be tried again. It must not hold up the others.
        self.resting: dict[int | None, float] = {}
        self.current: int | None = None
        self.has_tidied = False

    def step(self) -> bool:
        if not self.has_tidied:
            extraction.clear_abandoned()
            self.has_tidied = True
        # What has least left goes first, so that a new small file does not wait behind a huge one.
        behind = files.behind().exclude(pk__in=self.resting).order_by(F("text_size") - F("indexed_to"))
        if pk := behind.values_list("pk", flat=True).first():
            with engine.lock_if_free("indexing-files") as ours:
                if ours:
                    self.current = pk
                    give_way = partial(gateway.wait_for_calls, _GIVING_WAY_S)
                    repair.with_repair(partial(files.index, pk, time.monotonic() + _TURN_S, lambda _: give_way()))
                    return True
        due = extraction.due().exclude(pk__in=self.resting).order_by("extractor", "pk")
        self.current = due.values_list("pk", flat=True).first()
        return self.current is not None and extraction.again(self.current)
