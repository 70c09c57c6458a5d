"""Messages in the words of the web app, where an argument is a form's field."""

from afterchat.domain import long_texts
from afterchat.messages import Arg, Op, Wording

# Of the fields whose label is not their name.
_LABELS = {
    **{text.name: text.label for text in long_texts.ALL},
    "acceptance": "Done when",
    "blocked_by": "Waits on",
    "move_to": "Project",
    "parent": "Subtask of",
    "read": "Reads",
    "setup": "Setup command",
    "supersedes": "Replaces",
    "verify": "Verify command",
    "verify_minutes": "Time limit",
    "write": "Writes to",
}


def label(field: str) -> str:
    return _LABELS.get(field) or field.replace("_", " ").replace(".", ": ").capitalize()


class PageWording(Wording):
    face = "web"

    def operation(self, operation: Op) -> str:
        return f"an agent's {operation.name} tool"

    def argument(self, argument: Arg) -> str:
        named = f"“{label(argument.name)}”"
        return named if argument.value is None else f"{named} set to {argument.value}"


WORDING = PageWording()
