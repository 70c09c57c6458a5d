from difflib import get_close_matches

from django.db.models import Count

from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.domain.refs import GLOBAL
from afterchat.ops.core import lookup
from afterchat.ops.core.access import rights
from afterchat.schemas.reading import ListTags, TagsInUse
from afterchat.search.analysis import fold
from afterchat.store.models import Tag

_CLOSE_ENOUGH = 0.75


def list_tags(caller: Caller, args: ListTags) -> TagsInUse:
    """Suggest tags: those of records that are not deleted, the most used first."""
    may = rights(caller)
    project = lookup.project_to_read(may, args.project or "ALL")
    keys = {project} if project else set(lookup.project_keys(may))
    tags = Tag.objects.filter(record__project__in=keys | {GLOBAL}, record__deleted_at=None)
    if args.type:
        tags = tags.filter(record__type=args.type)
    names = list(
        tags.values("name").annotate(uses=Count("pk")).order_by("-uses", "name").values_list("name", flat=True)
    )
    if args.like:
        names = _like(args.like.strip().lower().removeprefix("#"), names)
    return TagsInUse(names=names[: limits.PAGE_ITEMS], total=len(names))


def _like(typed: str, names: list[str]) -> list[str]:
    """Give the tag itself, those that begin with it and those that contain it. Failing that, take it for a typo."""
    wanted = fold(typed)
    found = [name for name in names if wanted in fold(name)]
    found.sort(key=lambda name: (name != typed, not fold(name).startswith(wanted)))
    return found or get_close_matches(typed, names, cutoff=_CLOSE_ENOUGH)
