"""Tokens of real shapes. They are made here, so that no scanner finds one in the tests."""

import random
import string
from contextlib import contextmanager

import pytest

from afterchat.content import leaks, variables


def made_up(length, letters=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(letters, k=length))


GITHUB = "ghp_" + made_up(36)
ANTHROPIC = "sk-ant-api03-" + made_up(80)
KEY_BEGINS = "-----BEGIN RSA " + "PRIVATE KEY-----"
KEY_LINES = [made_up(64 * 4)[at : at + 64] for at in range(0, 64 * 4, 64)]
PRIVATE_KEY = "\n".join([KEY_BEGINS, *KEY_LINES, KEY_BEGINS.replace("BEGIN", "END")])


@contextmanager
def unscreened():
    """This process stores what it is given, as releases without screening did."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(leaks, "find", lambda text: [])
        patch.setattr(leaks, "spans_in_output", lambda text: [])
        patch.setattr(variables, "secret_values", lambda environment: [])
        patch.setattr(variables, "assigned_spans", lambda command: [])
        yield
