"""The records and commits that bear on a text."""

from afterchat.domain import limits
from afterchat.ops.core.access import Rights
from afterchat.ops.recall import describe
from afterchat.ops.search import relevant
from afterchat.schemas.recall import Recalled


def about(may: Rights, project: str, text: str, *, but: int | None = None) -> list[describe.Offer]:
    hits = relevant.to(may, project, text, but=but)
    found: dict[str, describe.Offer] = {}
    for hit in hits:
        if isinstance(hit, relevant.RelevantCommit):
            offers = [describe.Offer(None, _commit(hit))]
        else:
            offers = describe.offers(may, [describe.Find(hit.record, hit.text, hit.entry)])
        for offer in offers:
            found.setdefault(offer.item.ref, offer)
    return describe.with_newer_decisions(may, list(found.values()))


def _commit(commit: relevant.RelevantCommit) -> Recalled:
    return Recalled(
        ref=commit.short_hash,
        type="commit",
        state="commit",
        title=commit.subject,
        text=commit.body[: limits.RECALL_CHARS],
        is_whole=len(commit.body) <= limits.RECALL_CHARS,
        time=commit.time,
    )
