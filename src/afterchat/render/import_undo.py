from afterchat.messages import worded
from afterchat.render import lines
from afterchat.render.forms import text_form
from afterchat.schemas.imports import KnownRecords
from afterchat.schemas.undo import ImportOut, Imports, ImportUndone
from afterchat.text.plurals import counted


def _about(one: ImportOut) -> str:
    return f"{', '.join(one.sources)} into {', '.join(one.projects)}, by {one.actor}, {lines.when(one.time)}"


@text_form
def imports(result: Imports) -> str:
    text = []
    for one in result.imports:
        text.append(
            f"{one.number}  {_about(one)}: {counted(one.added, 'new record')}{', undone' if one.is_undone else ''}"
        )
    if result.more:
        text.append(f"{result.more:,} more: `afterchat import list --before {result.imports[-1].number}`.")
    return "\n".join(text) or "No imports yet."


@text_form
def import_undone(result: ImportUndone) -> str:
    named = f"import {result.of.number} ({_about(result.of)})"
    if not (result.deleted or result.records):
        return "\n".join([f"Nothing of {named} is left to undo.", *map(worded, result.notices)])
    text = [f"{'Undid' if result.applied else 'This would undo'} {named}."]
    if result.deleted:
        text.append(
            f"{'Deleted' if result.applied else 'To delete'}: {counted(result.deleted, 'record')} that it added."
        )
    for record in result.records:
        text.append(f"{record.ref} {lines.clip(record.title, 80)}")
        text += [f"  {'done:' if result.applied else '-'} {words}" for words in record.reversed]
        text += [f"  stays: {worded(words)}" for words in record.kept]
    return "\n".join([*text, *map(worded, result.notices)])


@text_form
def known_records(result: KnownRecords) -> str:
    return "\n".join(f"{one.ref} {one.id}" for one in result.records) or "Nothing of this source has been imported."
