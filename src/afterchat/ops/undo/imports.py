"""Taking an import back whole."""

from collections import deque
from collections.abc import Sequence

from django.db.models import QuerySet

from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.errors import Forbidden, NotFound
from afterchat.messages import Message, Op, PerFace, say
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.undo.imported_records import Reversal
from afterchat.schemas.undo import ImportOut, Imports, ImportUndone, ListImports, UndoImport
from afterchat.store.ledger import writing
from afterchat.store.models import Actor, ImportStep
from afterchat.text.plurals import counted


def list_imports(caller: Caller, args: ListImports) -> Imports:
    """List the imports and merges that can be undone, or have been."""
    may = rights(caller)
    steps = _steps_in(may, args.project)
    if args.before:
        steps = steps.filter(number__lt=args.before)
    numbers = steps.order_by("-number").values_list("number", flat=True).distinct()
    shown = [_described(_steps_of(may, number)) for number in numbers[: limits.IMPORTS_LISTED]]
    return Imports(imports=shown, more=numbers.count() - len(shown))


def undo_import(caller: Caller, args: UndoImport) -> ImportUndone:
    """Preview or reverse an import: delete what it made, and put back what it changed. Others' later work stays."""
    may = rights(caller)
    steps = _meant(may, args)
    described = _described(steps)
    _require_right(may, described, apply=args.apply)
    result = ImportUndone(of=described, applied=args.apply, deleted=0, records=[], notices=[])
    if described.is_undone:
        return result
    result.notices += _earlier_parts(may, steps)
    reversal = Reversal(steps, result)
    left = deque(reversal.window.records_then_files())
    if not args.apply:
        for pk in left:
            reversal.reverse(may, pk, None)
        return result
    while True:
        # In short transactions, so that other writers go on and a repeat goes on where this one stopped.
        with writing(caller) as write:
            may = rights(caller)
            for pk in write.share_of(left):
                reversal.reverse(may, pk, write)
            if not left:
                described.is_undone = reversal.finish()
                return result


def _earlier_parts(may: Rights, steps: Sequence[ImportStep]) -> list[Message]:
    """Name the earlier imports of the same sources. If one was cut short, this one may only have completed it."""
    earlier = ImportStep.objects.filter(
        may.visible(),
        number__lt=steps[0].number,
        project__in={step.project_id for step in steps},
        source__in={step.source for step in steps},
        is_undone=False,
    )
    last = earlier.order_by("-number").first()
    if not last:
        return []
    added = sum(earlier.filter(number=last.number).values_list("added", flat=True))
    what = f"added {counted(added, 'record')}" if added else "made changes"
    stays = f"The earlier import {last.number} {what} from {last.source}, and is not undone"
    how = PerFace(say("use {} with that number", Op("undo_import")), cli=f"run `afterchat import undo {last.number}`")
    return [say("{}. To take that back too, {}.", stays, how)]


def _steps_in(may: Rights, project: str | None) -> QuerySet[ImportStep]:
    steps = ImportStep.objects.filter(may.visible())
    key = lookup.project_to_read(may, project)
    return steps.filter(project=key) if key else steps


def _steps_of(may: Rights, number: int) -> list[ImportStep]:
    return list(ImportStep.objects.filter(may.visible(), number=number).order_by("pk"))


def _meant(may: Rights, args: UndoImport) -> list[ImportStep]:
    number = args.number
    if number is None:
        own = _steps_in(may, args.project).filter(actor__name=may.caller.actor, is_undone=False)
        number = own.order_by("-number").values_list("number", flat=True).first()
    if number is None:
        raise NotFound(say("{} has no import to undo here. {} shows everyone's.", may.caller.actor, Op("list_imports")))
    if not (steps := _steps_of(may, number)):
        raise NotFound(say("There is no import {}. {} shows their numbers.", number, Op("list_imports")))
    return steps


def _described(steps: Sequence[ImportStep]) -> ImportOut:
    return ImportOut(
        number=steps[0].number,
        import_id=steps[0].key,
        time=steps[0].time,
        actor=steps[0].actor_id,
        projects=sorted({step.project_id for step in steps}),
        sources=list(dict.fromkeys(step.source for step in steps)),
        added=sum(step.added for step in steps),
        is_undone=all(step.is_undone for step in steps),
    )


def _require_right(may: Rights, made: ImportOut, *, apply: bool) -> None:
    if made.actor == may.caller.actor:
        return
    is_own_agents = Actor.objects.filter(name=made.actor, person__name=may.caller.actor).exists()
    if not (is_own_agents or all(map(may.administers, made.projects))):
        others = f"an admin of {', '.join(made.projects)}"
        raise Forbidden(f"Import {made.number} is {made.actor}'s. Ask {made.actor} or {others} to undo it.")
    may.require_person("undo somebody else's import", consent=apply)
