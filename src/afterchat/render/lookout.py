from afterchat.render.forms import text_form
from afterchat.schemas.lookout import Deliveries, Lookout, Noted
from afterchat.text.plurals import counted


@text_form
def lookout(result: Lookout) -> str:
    return f"{counted(len(result.claims), 'claim')} to look at, and finishes up to event {result.last_finish}."


@text_form
def deliveries(result: Deliveries) -> str:
    return "\n".join(f"{one.task} {one.landing.state}" for one in result.items) or "No finished code."


@text_form
def noted(result: Noted) -> str:
    return f"Changed: {', '.join(result.changed) or 'nothing'}."
