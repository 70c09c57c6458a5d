"""The long texts of tasks and notes.

Revisions, search, purge, undo, exports, the command line and the web app all go by this list.
"""

from typing import NamedTuple

from afterchat.domain.vocabulary import RecordType


class LongText(NamedTuple):
    name: str
    record_type: RecordType
    label: str
    # For people: in the command line's help, and beside the field in a form.
    hint: str
    short_flag: str = ""
    rows: int = 3
    # Each type has one main text, which follows the title with no heading.
    is_main: bool = False


ALL = (
    LongText("body", "note", "Text", "Markdown, in which a ref links by itself", "-b", rows=14, is_main=True),
    LongText("context", "task", "Context", "Why it matters, and what is known", "-c", rows=5, is_main=True),
    LongText("direction", "task", "Direction", "The intended approach, and what to avoid", "-d"),
)
NAMES = tuple(text.name for text in ALL)


def of(record_type: str) -> list[LongText]:
    return [text for text in ALL if text.record_type == record_type]


def names_of(record_type: str) -> list[str]:
    return [text.name for text in of(record_type)]


def filled(record: object) -> dict[LongText, str]:
    """Give the texts that a record has, whether it is a row or a result."""
    return {text: getattr(record, text.name) for text in ALL if getattr(record, text.name)}
