"""What a load balancer and a monitor ask of a server. None of it grows with the store."""

from afterchat import config
from afterchat.domain.caller import Caller
from afterchat.errors import Forbidden, Unavailable
from afterchat.ops.core.access import rights
from afterchat.ops.indexing import embedding, files
from afterchat.ops.workspaces import ending
from afterchat.search.meaning import provider
from afterchat.store import bucket, engine, sealing, upgrade
from afterchat.store.index import vectors, words
from afterchat.store.models import Head

_MOST_COUNTED = 10_000


def require_ready() -> None:
    upgrade.require_current_schema()
    bucket.require_the_stores_own()
    if config.bucket():
        bucket.check()
    if not sealing.has_key():
        raise Unavailable("This node does not have the store's key for credentials. Name it in AFTERCHAT_KEY_FILE.")


def require_overview(caller: Caller) -> None:
    if rights(caller).readable is not None:
        raise Forbidden("Metrics are about the whole store, so they need a token that reads every project.")


def gauges() -> dict[str, tuple[str, int]]:
    """Give each gauge's description and value."""
    found = {
        "ledger_events": ("Events in the ledger", Head.objects.get().number),
        "chunks": ("Passages in the index", words.state().chunks),
        "files_unindexed": ("Files whose text waits to be indexed", files.behind().count()),
        "workspaces": ("Live workspaces", ending.live().count()),
    }
    if source := provider.current():
        waiting = vectors.missing(embedding.stored_space(source.key()))[:_MOST_COUNTED].count()
        found["chunks_unembedded"] = (f"Passages without a vector, up to {_MOST_COUNTED}", waiting)
    if pool := engine.pool_stats():
        found["pool_connections"] = ("This node's connections to PostgreSQL", pool["pool_size"])
        found["pool_idle"] = ("Those that nobody is using", pool["pool_available"])
        found["pool_waiting"] = ("Requests that wait for one", pool["requests_waiting"])
    return found
