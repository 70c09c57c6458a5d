from afterchat.domain.times import age
from afterchat.render import dispatch, history, lines, workspaces
from afterchat.render.forms import text_form
from afterchat.schemas.overview import ChangeMark, News, Waiting
from afterchat.schemas.workspaces import HeldCommands


@text_form
def news(result: News) -> str:
    text = [
        *(dispatch.account(one, None) for one in result.accounts),
        *map(history.story, result.stories),
        *(lines.item(one, f"{one.change}, {age(one.changed_at)}") for one in result.changes),
    ]
    if result.more_stories or result.has_more_changes:
        text.append("There is more, which history shows.")
    return "\n".join([f"Since {lines.when(result.since)}:", *(text or ["Nothing."])])


@text_form
def waiting(result: Waiting) -> str:
    text = [*map(lines.item, result.questions), *map(lines.item, result.reviews)]
    text += [lines.item(one, lines.clip(one.why, 200)) for one in result.stalled]
    text += [workspaces.held(HeldCommands(commands=result.commands))] if result.commands else []
    return "\n".join([f"{result.total:,} waiting.", *text])


@text_form
def change_mark(result: ChangeMark) -> str:
    return result.mark
