"""What runs in the process that has one of the stores open."""

import os
import re
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from afterchat.ops import gateway
from bench.growth.cases import CASES, WHOLE


class Cost(NamedTuple):
    cpu_ms: float
    queries: int
    peak_mb: float


def begin(environment: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(environment)
    gateway.load(web=True)
    gateway.warm_up()


@cache
def scene():
    from django.conf import settings

    from bench.growth.scene import Scene

    gateway.open_store()
    settings.SECRET_KEY = "bench"
    return Scene()


def fill(size: int, shape: str = "older") -> None:
    gateway.open_store()
    from bench.growth import filling

    filling.fill(size, shape)


def last_night() -> None:
    scene().last_night()


def end() -> None:
    scene().stack.close()
    gateway.let_go()


def case(name: str) -> Cost:
    """An operation, or a page."""
    if name.startswith("/"):
        return _cost(partial(_page, scene().browser, name))
    return _cost(scene().prepared(name, (CASES | WHOLE)[name]))


def command(*arguments: object) -> Cost:
    from tests.support import copies

    return _cost(partial(copies.command, *arguments))


def _page(browser, path: str) -> None:
    assert browser.get(path).status_code == 200


def _cost(job: Callable[[], object]) -> Cost:
    """In CPU time, which other work on the machine changes least. Child processes are left out."""
    from django.db import connection

    queries = 0

    def counting(execute, *query):
        nonlocal queries
        queries += 1
        return execute(*query)

    start = _cpu_s()
    with connection.execute_wrapper(counting):
        job()
    spent, peak_kb = _cpu_s() - start, re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return Cost(1000 * spent, queries, int(peak_kb) / 1024)


def _cpu_s() -> float:
    from django.db import connection

    if connection.vendor == "sqlite":
        return time.process_time()
    connection.ensure_connection()
    server = Path(f"/proc/{connection.connection.info.backend_pid}/schedstat")
    return time.process_time() + int(server.read_text().split()[0]) / 1e9
