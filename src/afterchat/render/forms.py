"""Which function gives each type of result its text."""

from collections.abc import Callable
from functools import singledispatch
from inspect import signature
from typing import TypeVar

from afterchat.schemas.base import Out

Form = TypeVar("Form", bound=Callable[..., str])


@singledispatch
def text_of(result: Out, room: int | None) -> str:
    raise TypeError(f"No text form for {type(result).__name__}. Write one in render/, marked with @text_form.")


def text_form(function: Form) -> Form:
    """Make it the text form of the type of its first parameter. One that can shorten its text also takes `room`."""
    result, *others = signature(function).parameters.values()
    text_of.register(result.annotation, function if others else lambda found, room: function(found))
    return function
