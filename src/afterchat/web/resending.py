"""Giving a form that was not saved back to a browser that runs no script, and so has left the form's page."""

from typing import NamedTuple

from django.http import QueryDict

# The fields in which people write.
LABELS = {
    "title": "Title",
    "name": "Name",
    "body": "Text",
    "context": "Context",
    "direction": "Direction",
    "acceptance": "Done when",
    "comment": "Comment",
    "text": "Text",
    "reason": "Reason",
    "why": "Why",
    "tags": "Tags",
    "description": "Description",
    "verify": "Verify command",
}
_NEVER_IN_A_PAGE = ("secret", "password")


class Field(NamedTuple):
    """One without a label is hidden."""

    name: str
    value: str
    label: str | None


def fields(form: QueryDict) -> list[Field]:
    """Return all of a form's fields, or none if nothing was written in it or it holds a secret."""
    has_text = any(form.get(name) for name in LABELS if name != "name")
    if not has_text or any(name in form for name in _NEVER_IN_A_PAGE):
        return []
    return all_fields(form)


def all_fields(form: QueryDict) -> list[Field]:
    names = [name for name in form if name != "csrfmiddlewaretoken"]
    return [Field(name, value, LABELS.get(name)) for name in names for value in form.getlist(name)]
