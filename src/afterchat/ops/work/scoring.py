from afterchat.domain.caller import Caller
from afterchat.errors import Invalid
from afterchat.messages import PerFace, say
from afterchat.ops.core import event_lines
from afterchat.schemas import scores
from afterchat.store.models import Event, Record


def rubric_of(start: Event) -> list[scores.Dimension]:
    return [scores.Dimension(**one) for one in event_lines.strings_of(start).get("rubric", ())]


def rubric_for(caller: Caller, task: Record, given: dict[str, int]) -> list[scores.Dimension]:
    """That of the run that is waiting for this reviewer's verdict, if one is. The scores must then be its."""
    step = Event.objects.filter(ref__in=task.all_refs(), kind="harness_step").order_by("-number").first()
    if not step:
        return []
    start = Event.objects.get(number=step.facts["run"])
    # A run may be resumed with another reviewer.
    reviewer = (step if step.facts["step"] == "review" else start).facts.get("agent")
    rubric = rubric_of(start) if caller.actor in (reviewer, start.facts.get("agent")) else []
    if rubric and set(given) != {one.name for one in rubric}:
        wanted = ", ".join(f"{one.name}=N" for one in rubric)
        raise Invalid(
            say(
                "Nothing was saved: this review also takes {}, each from 0 to {}.",
                PerFace(f'scores="{wanted}"', cli=f'--scores "{wanted}"'),
                scores.BEST,
            )
        )
    return rubric
