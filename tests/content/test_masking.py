import base64
import json
import random
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterchat.content import masking
from afterchat.content.masking import Masker, masked

pytestmark = pytest.mark.sqlite
SECRET = 'p@ss/w"ord+123456'


def streamed(secrets, pieces):
    masker = Masker(secrets)
    return b"".join(map(masker.feed, pieces)) + masker.rest()


@given(
    st.lists(st.text("ab", min_size=4, max_size=7).map(str.encode), min_size=1, max_size=3),
    st.lists(st.text("abc", max_size=9).map(str.encode), max_size=8),
)
def test_where_the_output_is_cut_makes_no_difference_and_no_secret_is_left(secrets, pieces):
    result = streamed(secrets, pieces)
    assert result == streamed(secrets, [b"".join(pieces)])
    assert not any(secret in result for secret in secrets)
    assert result == b"".join(pieces) or any(secret in b"".join(pieces) for secret in secrets)


@given(st.lists(st.text("ab", min_size=12, max_size=24).map(str.encode), min_size=1, max_size=3), st.data())
def test_many_forms_are_sieved_and_each_piece_comes_out_the_same(secrets, data):
    starts = st.builds(lambda secret, end: secret[:end], st.sampled_from(secrets), st.integers(0, 40))
    pieces = data.draw(st.lists(st.lists(starts | st.sampled_from([b"a", b"c"]), max_size=4).map(b"".join), max_size=6))
    whole, size = b"".join(pieces), data.draw(st.integers(1, 60))
    plain = Masker(secrets)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(masking, "_SIEVED_FROM", 1)
        sieved = Masker(secrets)
    assert sieved.sieve.sieved and not plain.sieve.sieved
    for at in range(0, len(whole), size):
        assert sieved.feed(whole[at : at + size]) == plain.feed(whole[at : at + size])
    assert sieved.rest() == plain.rest()


def test_a_long_secret_is_not_looked_for_line_by_line():
    lines = base64.encodebytes(random.Random(0).randbytes(20_000))
    masker, output = Masker([lines]), b"Some output " + lines.splitlines()[200] + b" and more\n"
    assert len(masker.sieve.likely(output)) < 20 and masker.feed(output) == b"Some output *** and more\n"


def test_only_what_may_begin_a_secret_is_held_back():
    masker = Masker([b"hunter22"])
    assert [masker.feed(b"Name? "), masker.feed(b"a hunt"), masker.feed(b"ing")] == [b"Name? ", b"a ", b"hunting"]


def test_the_usual_encodings_are_masked():
    assert masked(f"{quote(SECRET, safe='')} {json.dumps(SECRET)}", [SECRET.encode()]) == '*** "***"'
    for user in ("", "a:", "ab:", "abc:"):
        header = masked(base64.b64encode(f"{user}{SECRET}".encode()).decode(), [SECRET.encode()])
        assert "***" in header and len(header) < 14


def test_so_are_the_values_in_a_file_but_not_its_ordinary_words():
    file = b"[default]\r\nmachine example.com login git password correct-horse\r\nurl=https://me:swordfish@host\r\n"
    assert masked("correct-horse, swordfish at example.com by git", [file]) == "***, *** at example.com by git"


def test_and_those_of_an_env_file_and_a_long_token_in_wrapped_base64():
    values = ["Tr0ub4dor&3xyz", "correct horse battery", "abcdefghijklmnopqrstuvwx"]
    file = "DB_PASS={}\nPASSWORD='{}'\nSERVICE={}\nMODE=production\n".format(*values).encode()
    assert masked("\n".join([*values, "production"]), [file]).split() == ["***", "***", "***", "production"]
    token = base64.b32encode(bytes(range(58)))
    assert len(masked(base64.encodebytes(b"user:" + token).decode(), [token]).replace("*", "")) < 40
