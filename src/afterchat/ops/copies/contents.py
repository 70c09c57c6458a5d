"""Which rows go into an export. A backup has them all."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from django.apps import apps
from django.db.models import Q

from afterchat.ops.workspaces import ending
from afterchat.store import bucket, sealing, tables, validated_head
from afterchat.store.tables import Table

# Each with the ways from a row to its projects. With none, it is only in an export of the whole store.
EXPORTED: dict[str, tuple[str, ...]] = {
    "project": ("key",),
    **dict.fromkeys(("record", "event", "importstep"), ("project",)),
    **dict.fromkeys(("formerref", "revision", "entry", "origin", "file", "placement", "opened"), ("record__project",)),
    **dict.fromkeys(("offered", "mention", "mergestep"), ("record__project",)),
    **dict.fromkeys(("run", "verdict", "delivery"), ("task__project",)),
    "diff": ("delivery__task__project",),
    "link": ("source__project", "target__project"),
    "kept": ("note__project", "other__project"),
    "part": ("file__record__project",),
    "eventstrings": ("event__project",),
    **dict.fromkeys(("head", "actor", "grant", "binding", "visit", "lastseen", "tally", "setting"), ()),
    **dict.fromkeys(("offer", "knownapp"), ()),
    # Without what makes them work. They are here so that the ledger's refs resolve, and are never given again.
    **dict.fromkeys(("credential", "runner", "workspace"), ()),
}
_BLANKED: dict[str, dict[str, Any]] = {
    "actor": {"password": "!"},
    "credential": {"sealed": ""},
    "runner": {"digest": "", "former_digest": "", "invitation": "", "process": "", "state": "revoked"},
    "workspace": {"sealed": ""},
    "record": {"index_version": 0},
    "run": {"repository": ""},
}


def of_a_backup() -> Iterator[tuple[str, Iterator[dict[str, Any]]]]:
    for table in apps.get_models(include_auto_created=True):
        yield table._meta.db_table, tables.rows(table._base_manager.all())


def of_an_export(projects: list[str] | None) -> Iterator[tuple[str, Iterator[dict[str, Any]]]]:
    for name, ways in EXPORTED.items():
        table: Table = apps.get_model("store", name)
        found = table._base_manager.filter(*(Q(**{f"{way}__in": projects}) for way in ways if projects))
        if name == "setting":
            found = found.exclude(pk__in=(sealing.PROOF, bucket.SETTING, bucket.CLAIM, validated_head.SETTING))
        if ways or not projects:
            yield table._meta.db_table, map(partial(_blanked, name), tables.rows(found))


def _blanked(name: str, row: dict[str, Any]) -> dict[str, Any]:
    has_ended = {"state": "destroyed"} if name == "workspace" and row["state"] in ending.LIVE else {}
    return row | _BLANKED.get(name, {}) | has_ended
