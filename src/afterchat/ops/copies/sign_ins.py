"""What lets somebody in for a while, and ends with no event: sessions, links, invitations, offers and apps' tokens.

Only the store that is being replaced can say which of them still stand.
"""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.db.models import QuerySet
from django.utils import timezone

from afterchat.store.batches import batched
from afterchat.store.models import Offer, Runner, Token

Known = dict[str, set[tuple[Any, ...]]]
_BATCH = 500


def _kinds() -> Iterator[tuple[str, QuerySet[Any], tuple[str, ...], dict[str, object]]]:
    """Give each kind with its live rows, the columns that identify one, and the update that ends it, if any."""

    def rows(table: str) -> QuerySet[Any]:
        return apps.get_model(table).objects.all()  # type: ignore[no-any-return]

    now = timezone.now()
    yield "session", rows("sessions.Session"), ("session_key",), {}
    yield "link", Token.objects.filter(purpose=Token.Purpose.SIGN_IN), ("digest",), {}
    yield "offer", Offer.objects.all(), ("person__name", "project", "role"), {}
    invited = Runner.objects.exclude(invited_at=None)
    yield "invitation", invited, ("invitation",), {"invitation": "", "invited_at": None}
    yield "code", rows("oauth2_provider.Grant"), ("code",), {}
    yield "refresh", rows("oauth2_provider.RefreshToken").filter(revoked=None), ("token_checksum",), {"revoked": now}
    yield "access", rows("oauth2_provider.AccessToken"), ("token_checksum",), {}


def live() -> Known:
    return {kind: set(rows.values_list(*columns)) for kind, rows, columns, _ in _kinds()}


def end_all_but(known: Known) -> set[str]:
    """End the sign-ins that are not known. Returns the kinds of which any was ended."""
    ended = set()
    for kind, rows, columns, change in _kinds():
        gone = [pk for pk, *told in rows.values_list("pk", *columns) if tuple(told) not in known.get(kind, ())]
        for batch in batched(gone, _BATCH):
            ended.add(kind)
            if change:
                rows.filter(pk__in=batch).update(**change)
            else:
                rows.filter(pk__in=batch).delete()
    return ended
