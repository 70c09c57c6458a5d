from typing import get_type_hints

import pytest

from afterchat.catalog import OPERATIONS
from afterchat.domain.caller import Caller
from afterchat.ops import gateway
from afterchat.render.forms import text_of
from afterchat.schemas.base import Out

pytestmark = [pytest.mark.sqlite, pytest.mark.parametrize("operation", OPERATIONS.values(), ids=list(OPERATIONS))]


def test_an_operation_has_the_function_that_is_declared(operation):
    function = gateway.function_of(operation)
    assert get_type_hints(function) == {"caller": Caller, "args": operation.args, "return": operation.result}
    assert function.__doc__, "Its docstring is its summary in the API."


def test_its_result_has_a_text_form(operation):
    assert text_of.dispatch(operation.result) is not text_of.dispatch(Out)
