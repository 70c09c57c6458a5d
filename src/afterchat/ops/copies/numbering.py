"""The refs that another store's records get here.

A text may name a record that comes later, so all are settled first: a run of numbers is set aside, and noted in the
store so that a merge which was cut short fills the same ones.
"""

import re
from collections import defaultdict
from typing import Any
from uuid import UUID

from afterchat.domain import refs
from afterchat.domain.refs import Ref
from afterchat.store.models import Project, Setting
from afterchat.store.models.records import records_named


def settle(
    store: UUID, new: list[Ref], into: str | None, set_aside: dict[str, str], *, for_good: bool
) -> dict[str, str]:
    """Give each ref its new one, with the same number if that was never used. If `for_good`, call it in `writing`.

    `set_aside` has the refs here of records that were left out, each with the export's ref for it, if it has one.
    """
    name = f"merge-{store.hex}"
    noted: dict[str, list[list[int]]] = Setting.objects.filter(name=name).values_list("value", flat=True).first() or {}
    groups: dict[tuple[str, Any], list[int]] = defaultdict(list)
    for one in new:
        groups[one.project, one.type].append(one.number)
    settled: dict[str, str] = {}
    counters: dict[str, dict[str, Any]] = {one["key"]: dict(one) for one in Project.objects.values()}
    for (project, kind), numbers in groups.items():
        key = into or project
        counter = f"last_{kind}"
        runs = noted.setdefault(f"{project} {kind} {key}", [])
        here = {
            n: Ref(key, kind, n + shift).record for first, last, shift in runs for n in numbers if first <= n <= last
        }
        # Two copies of one store may have given a number to different records.
        taken = set(records_named(here.values()))
        for number, ref in here.items():
            if ref in set_aside and set_aside[ref] != Ref(project, kind, number).record:
                taken.add(ref)
        if left := [n for n in numbers if n not in here or here[n] in taken]:
            shift = max(counters.setdefault(key, {}).get(counter, 0) + 1 - min(left), 0)
            runs.append([min(left), max(left), shift])
            here |= {n: Ref(key, kind, n + shift).record for n in left}
            counters[key][counter] = max(left) + shift
            if for_good:
                Project.objects.filter(key=key).update(**{counter: max(left) + shift})
                Setting.objects.update_or_create(name=name, defaults={"value": noted})
        settled |= {Ref(project, kind, n).record: ref for n, ref in here.items()}
    return settled


def rewritten(text: str, refs_here: dict[str, str]) -> str:
    def here(found: re.Match[str]) -> str:
        old = found[0].upper()
        new = refs_here.get(old, old)
        return found[0] if new == old else new

    return refs.MENTION.sub(here, text)
