"""Results as compact text, for models and for the command line."""

import pkgutil
from importlib import import_module

from afterchat.messages import worded
from afterchat.render.forms import text_of
from afterchat.schemas.base import Out

# Each registers its text forms.
for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")


def text(result: Out, room: int | None = None) -> str:
    """Give a result's text. With `room`, it has at most so many characters, and says how to get what was left out."""
    if notices := getattr(result, "notices", None):
        result = result.model_copy(update={"notices": list(map(worded, notices))})
    return text_of(result, room)
