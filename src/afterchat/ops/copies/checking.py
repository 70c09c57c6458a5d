"""What `doctor` says of the backups."""

from collections.abc import Iterator
from contextlib import suppress

from django.utils import timezone

from afterchat import config
from afterchat.domain import times
from afterchat.schemas.health import Finding
from afterchat.store import backups, engine, upgrade
from afterchat.store.models import Head

_BY_HAND = "`afterchat backup FOLDER/`"
_WHO_TAKES_THEM = f"A running `afterchat serve` or `afterchat mcp` takes one each day. Or run {_BY_HAND}."


def findings() -> Iterator[Finding]:
    if not engine.is_sqlite():
        fix = f"Run {_BY_HAND} each day from cron, or use PostgreSQL's own backups and copy the files too."
        yield _warning("Afterchat takes no daily backup of a PostgreSQL store", fix)
    else:
        yield from _of_the_daily_ones()
    if backups.purge_marker().exists() and backups.folder().exists():
        yield _warning("a purge has not yet reached all of them", "Run that purge again, which says why.")


def _of_the_daily_ones() -> Iterator[Finding]:
    store = Head.objects.get().uuid
    valid = [one for one in backups.dailies() if one.has_valid_ledger]
    own = [one.path for one in valid if one.is_of(store)]
    if own:
        last = backups.made_at(own[-1])
        detail = f"the last daily one was taken {times.age(last)}: {own[-1]}"
    else:
        last = upgrade.made_at()
        detail = "no daily one has been taken yet"

    if not config.takes_backups():
        yield Finding(name="backup", result="pass", detail=f"AFTERCHAT_BACKUPS is off, and {detail}")
    elif failure := _last_failure():
        yield _warning(f"{detail}. The last attempt failed: {failure}", "Fix that. It is tried again within an hour.")
    elif abs(timezone.now() - last) > 2 * backups.DAY:
        yield _warning(detail, _WHO_TAKES_THEM)
    else:
        yield Finding(name="backup", result="pass", detail=detail)

    if valid and not own:
        fix = f"If this one has lost its content, run {backups.restore_command()}."
        yield _warning("the data folder has daily backups of an earlier store", fix)


def _last_failure() -> str:
    with suppress(OSError):
        return backups.failure_note().read_text("utf-8", errors="replace").rstrip(".")
    return ""


def _warning(detail: str, fix: str) -> Finding:
    return Finding(name="backup", result="warn", detail=detail, fix=fix)
