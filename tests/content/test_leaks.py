import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterchat.content import leaks, masking, variables
from tests.support.tokens import ANTHROPIC, GITHUB, KEY_BEGINS, KEY_LINES, PRIVATE_KEY, made_up

pytestmark = pytest.mark.sqlite
LIVE = {
    "github": f"token={GITHUB}",
    "after an escape": f'"line\\n{GITHUB}"',
    "github oauth": "gho_" + made_up(36),
    "github fine-grained": f"github_pat_{made_up(22)}_{made_up(59)}",
    "gitlab": "glpat-" + made_up(20),
    "key with CRLF": f"{KEY_BEGINS}\r\n{made_up(64)}",
    "encrypted key": f"{KEY_BEGINS}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,AB\n\n{made_up(64)}",
    "key in JSON": f'"private_key": "{KEY_BEGINS}\\n{made_up(64)}"',
    "aws": "AKIA" + made_up(16, string.ascii_uppercase),
    "anthropic": f"Bearer {ANTHROPIC}",
    "openai": "sk-" + made_up(48),
    "stripe": "sk_live_" + made_up(24),
    "slack": f"xoxb-{made_up(12, string.digits)}-{made_up(13, string.digits)}-{made_up(24)}",
    "google": "AIza" + made_up(35),
    "hugging face": "hf_" + made_up(34, string.ascii_letters),
    "npm": "npm_" + made_up(36),
    "pypi": "pypi-AgEIcHlwaS5vcmc" + made_up(70),
    "sendgrid": f"SG.{made_up(22)}.{made_up(43)}",
    "web token": f"eyJhbGciOiJIUzI1NiJ9.eyJ{made_up(50)}.{made_up(43)}",
    "afterchat": "afc_" + made_up(43),
}
HARMLESS = {
    "placeholder": "ghp_" + "x" * 36,
    "example": "AKIAIOSFODNN7" + "EXAMPLE",
    "about a key": f"A key begins with {KEY_BEGINS} and goes on",
    "ends in sk": "task-" + made_up(40),
    "words": "sk-learn-is-a-library-for-machine-learning-in-python",
    "base64": made_up(20_000),
    "commit": f"Fixed the token parser in {made_up(40, '0123456789abcdef')}",
    "local database": "postgresql://postgres:postgres@localhost/test",
    "variable": 'curl -H "Authorization: Bearer $GITHUB_TOKEN"',
}


@pytest.mark.parametrize("name", LIVE)
def test_what_looks_live(name):
    assert len(leaks.find(LIVE[name].encode())) == 1


@pytest.mark.parametrize("name", HARMLESS)
def test_what_does_not(name):
    assert leaks.find(HARMLESS[name].encode()) == []


def test_only_the_secret_is_hidden():
    assert leaks.hidden(f"Größe 😀\0 {GITHUB}, then {ANTHROPIC}.") == "Größe 😀\0 ***, then ***."


def test_a_token_across_two_pieces_of_a_file_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr(leaks, "_PIECE", 100)
    monkeypatch.setattr(leaks, "_OVERLAP", 50)
    for start in (70, 99, 100, 130):
        (tmp_path / "a").write_text(f"{' ' * start}{GITHUB}\n{'and more ' * 30}")
        assert [(one.start, one.end) for one in leaks.in_file(tmp_path / "a")] == [(start, start + 40)]


PRINTED = {
    GITHUB: [GITHUB[8:]],
    ANTHROPIC: [ANTHROPIC[14:]],
    PRIVATE_KEY: KEY_LINES,
    "postgres://shop:Wq3-zebra@db/shop": ["Wq3-zebra"],
    "+ export DB_PASSWORD=Kp9-walrus": ["Kp9-walrus"],
    "3 passed in 0.12s": [],
}


@given(st.lists(st.sampled_from(list(PRINTED)), min_size=1, max_size=4), st.integers(1, 90))
def test_however_the_output_is_cut_no_part_of_a_token_is_left(lines, size):
    output = "".join(f"{line}\n" for line in lines).encode()
    masker = masking.Masker([], tokens=True)
    result = b"".join(masker.feed(output[at : at + size]) for at in range(0, len(output), size)) + masker.rest()
    for secret in (secret for line in lines for secret in PRINTED[line]):
        assert not any(secret[at : at + 6].encode() in result for at in range(len(secret) - 5)), result
    assert result.count(b"3 passed in 0.12s\n") == lines.count("3 passed in 0.12s")


def test_a_prompt_and_dots_of_progress_are_not_held_back():
    for text in (b"Password: ", b"Continue? [y/N] ", b"tests ........................"):
        assert masking.Masker([], tokens=True).feed(text) == text


def test_which_variables_hold_secrets():
    secret = {"GITHUB_TOKEN": "a1b2c3d4", "PGPASSWORD": "Tr0ub4dor", "stripe_api_key": "k-12345678"}
    plain = {
        "PWD": "/home/ann/shop",
        "SSH_AUTH_SOCK": "/run/user/1000/agent",
        "TOKENIZERS_PARALLELISM": "false",
        "POSTGRES_PASSWORD": "postgres",
        "KEYBOARD": "de-latin1",
        "API_KEY_FILE": "keys/api.txt",
        "SORT_KEY": "created_at",
        "CACHE_KEY": "package-lock.json",
        "TEST_DATABASE": "postgres://shop:shop_test@db/shop",
    }
    url = {"DATABASE_URL": "postgres://shop:p%40ss-123@db/shop"}
    assert set(variables.secret_values(secret | plain | url)) == {*secret.values(), "p%40ss-123", "p@ss-123"}


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("DB_PASSWORD=Kp9$wal&rus#1", "Kp9$wal&rus#1"),
        ("export DB_PASSWORD = 'Kp9 walrus' # the live one", "Kp9 walrus"),
        ('API_KEY="Kp9-walrus"\r', "Kp9-walrus"),
        ("# DB_PASSWORD=Kp9-walrus", "Kp9-walrus"),
    ],
)
def test_an_env_file_is_read_as_its_tools_read_it(line, value, tmp_path):
    (tmp_path / ".env").write_bytes(f"SORT_KEY=created_at\n\n{line}\n".encode("utf-8-sig"))
    found = list(variables.in_env_file(tmp_path / ".env"))
    assert (3, value) in found
    assert {number for number, _ in found} == {3}


@pytest.mark.parametrize(
    "command", ["sort --key=user_id", "python -c 'f(token=self.token)'", "TOKEN=$(cat token) make"]
)
def test_code_in_a_command_is_no_secret(command):
    assert list(variables.assigned_secrets(command)) == []
