"""What each prepared query saves: python -m bench.prepared

Each operation runs in turns with the prepared queries and with the plain ORM in their place. A figure is the CPU time
that the ORM adds for one query, as a share of the operation's. The store is SQLite, with 400 records.
"""

import argparse
import os
import signal
import statistics
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from unittest.mock import patch

from afterchat.ops import gateway
from tests.support.embeddings import embedding_server, eventually

RECORDS = 400


@cache
def name_of(query) -> str:
    module = sys.modules[query.build.__module__]
    names = {id(value): name for name, value in vars(module).items()}
    return f"{module.__name__}.{names.get(id(query)) or query.build.__qualname__.partition('.')[0]}"


def measure(name: str, operation: Callable[[], object], rounds: int = 15) -> None:
    from afterchat.store.prepared import Prepared

    run_prepared = Prepared.__call__
    # By the query's name, and by whether it ran through the ORM.
    query_s = defaultdict(list)
    operation_s = {False: [], True: []}

    def timed(query: Prepared, *values: object, **variant: object) -> list[object]:
        if [] in values or set() in values or () in values:
            return []
        start = time.thread_time()
        rows = list(query.build(*values, **variant)) if by_orm else run_prepared(query, *values, **variant)
        spent_s = time.thread_time() - start
        query_s[name_of(query), by_orm].append(spent_s)
        return rows

    operation()
    with patch.object(Prepared, "__call__", timed):
        for by_orm in [False, True] * rounds:
            start = time.process_time()
            operation()
            operation_s[by_orm].append(time.process_time() - start)

    prepared_s, orm_s = map(statistics.median, operation_s.values())
    print(f"{name}: {1000 * prepared_s:.1f} ms, or {1000 * orm_s:.1f} by the ORM")
    for query in sorted({query for query, _ in query_s if (query, False) in query_s and (query, True) in query_s}):
        # Medians, since one garbage collection takes as long as a hundred queries.
        added_s = statistics.median(query_s[query, True]) - statistics.median(query_s[query, False])
        runs = len(query_s[query, False]) / rounds
        print(f"  {added_s * runs / prepared_s:6.1%}  {runs:6.1f} calls  {query}", flush=True)


def measure_records(scene) -> None:
    from tests.support.cast import Actor

    # As over stdio, the agent works in the project's checkout.
    scene.at_the_checkout.bind_project(key="SHOP")
    codex = Actor("codex", is_agent=True, checkout=scene.at_the_checkout.caller.checkout)
    text = scene.text
    measure("Validating 500 events", lambda: scene.owner.validate_ledger(through=500), rounds=1)
    measure("Creating a task", lambda: codex.task(text(7), context=text(50)))
    measure("Creating a note", lambda: codex.note(text(7), body=text(70)))
    codex.log_work(task=(task := scene.started()), kind="handover", text=text(30), next_action=text(8))
    scene.started(), codex.briefing()
    measure("A briefing", lambda: codex.briefing(peek=True))
    measure("Reading a task", lambda: codex.get(refs=task))
    measure("Listing tasks", lambda: codex.list_items(project="SHOP"))
    measure("Listing notes", lambda: codex.list_items(project="SHOP", type="note"))
    measure("Search by words", lambda: codex.search(project="SHOP", query=text(3)))
    with embedding_server() as endpoint, patch.dict(os.environ, AFTERCHAT_EMBEDDINGS=endpoint.url):
        scene.owner.reindex()
        measure("Search by meaning too", lambda: codex.search(project="SHOP", query=text(3)))


def measure_exec(scene) -> None:
    """The server and its runner are in this process, so that their queries and their time count too."""
    from afterchat.serving import app

    def run_commands() -> None:
        try:
            eventually(lambda: any(runner.online for runner in scene.owner.list_items(type="runner").items))
            workspace = scene.codex.create_workspace(project="SHOP").ref
            measure("exec", lambda: scene.codex.exec(workspace=workspace, command="true"))
        finally:
            signal.raise_signal(signal.SIGINT)

    scene.owner.configure_workspaces(native=True, executor="native")
    with app.listen("127.0.0.1", 0) as listener, suppress(KeyboardInterrupt):
        threading.Thread(target=run_commands).start()
        app.serve(listener, runner_calls=f"http://127.0.0.1:{listener.getsockname()[1]}")


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(AFTERCHAT_HOME=home, AFTERCHAT_EMBEDDINGS="off", AFTERCHAT_BACKUPS="off")
        gateway.open_for_the_web()
        from bench.growth.filling import fill
        from bench.growth.scene import Scene

        fill(RECORDS)
        scene = Scene()
        measure_records(scene)
        measure_exec(scene)


if __name__ == "__main__":
    main()
