"""Other tools' files, read into the one shape that `import_batch` takes."""

from afterchat.errors import Refused
from afterchat.formats import beads
from afterchat.formats.backlog import Backlog
from afterchat.formats.json_values import values
from afterchat.formats.text import decode


def read(content: bytes, name: str) -> Backlog:
    """The format is recognised by content; `name` is only for messages."""
    text = decode(content, is_json=True)
    if not text.strip():
        raise Refused(f"{name} is empty. Give the path of a beads issues.jsonl; `bd export` writes one.")
    if beads.recognises(values(text)):
        return beads.read(values(text))
    raise Refused(
        f"{name} is not in a format that Afterchat imports. It reads a beads issues.jsonl: one JSON object a line, "
        "each with an id and a title. `bd export` writes one."
    )
