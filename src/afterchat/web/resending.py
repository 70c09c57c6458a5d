"""Giving a form that was not saved back to a browser that runs no script, and so has left the form's page."""

from typing import NamedTuple

from django.http import QueryDict

from afterchat.domain import long_texts
from afterchat.web.wording import label

# The fields in which people write.
_SHORT = ("title", "name", "tags", "description", "verify")
_WRITTEN = (*_SHORT, *long_texts.NAMES, "acceptance", "comment", "text", "reason", "why")
_NEVER_IN_A_PAGE = ("secret", "password")


class Field(NamedTuple):
    """A form's field. One without a label is hidden."""

    name: str
    value: str
    label: str | None


def fields(form: QueryDict) -> list[Field]:
    """Return all of a form's fields, or none if nothing was written in it or it holds a secret."""
    has_text = any(form.get(name) for name in _WRITTEN if name != "name")
    if not has_text or any(name in form for name in _NEVER_IN_A_PAGE):
        return []
    return all_fields(form)


def all_fields(form: QueryDict) -> list[Field]:
    names = [name for name in form if name != "csrfmiddlewaretoken"]
    return [
        Field(name, value, label(name) if name in _WRITTEN else None) for name in names for value in form.getlist(name)
    ]
