"""What casts doubt on a record that is told unasked. A model would otherwise take it at its word."""

from afterchat.domain import refs
from afterchat.ops.core.access import Rights
from afterchat.ops.recall.describe import Offer
from afterchat.ops.records import describe, replacements
from afterchat.schemas.recall import Replaced
from afterchat.store.models import Record
from afterchat.store.models.records import records_named

_MOST_REPLACED = 3


def with_code(may: Rights, offers: list[Offer]) -> list[Offer]:
    """Add the code that each note is about, for the caller's machine to compare."""
    by_record = {one.record: one.item for one in offers if one.record and one.item.type == "note"}
    for record, item in describe.items(may, describe.in_brief(list(by_record))) if by_record else ():
        by_record[record.pk].code = item.get("code")
    return offers


def name_replacements(may: Rights, offers: list[Offer]) -> None:
    """Say which of the notes that a text leans on have been replaced since."""
    for _, item in offers:
        if not (named := records_named(set(refs.mentioned(item.text)) - {item.replaces})):
            continue
        readable = Record.objects.filter(may.visible()).values_list("pk", "ref")
        old = dict(readable.filter(pk__in=named.values()))
        standing = replacements.standing_for(may, old)
        new = dict(readable.filter(pk__in=standing.values()))
        replaced = [Replaced(ref=old[pk], by=new[now]) for pk, now in sorted(standing.items()) if now != pk]
        item.replaced = [one for one in replaced if one.by != item.ref][:_MOST_REPLACED]
