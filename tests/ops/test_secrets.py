import random
import string

import pytest

from afterchat.content import leaks
from tests.support.files import log, zipped


def made_up(length, letters=string.ascii_letters + string.digits):
    """Made here, so that no scanner finds a token in this file."""
    return "".join(random.Random(length).choices(letters, k=length))


GITHUB = "ghp_" + made_up(36)
KEY = "-----BEGIN RSA " + "PRIVATE KEY-----"


@pytest.mark.sqlite
@pytest.mark.parametrize(
    "text",
    [
        f"token={GITHUB}",
        f'"line\\n{GITHUB}"',
        f"{KEY}\r\n{made_up(64)}",
        f"{KEY}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,AB\n\n{made_up(64)}",
        f'"private_key": "{KEY}\\n{made_up(64)}"',
        "AKIA" + made_up(16, string.ascii_uppercase),
        "Bearer sk-ant-api03-" + made_up(80),
        "sk-" + made_up(48),
        f"eyJ{made_up(20)}.eyJ{made_up(50)}.{made_up(43)}",
    ],
    ids=range(9),
)
def test_what_looks_live(text):
    assert len(leaks.find(text.encode())) == 1


@pytest.mark.sqlite
@pytest.mark.parametrize(
    "text",
    [
        *("ghp_" + "x" * 36, "AKIAIOSFODNN7" + "EXAMPLE", f"A key begins with {KEY} and goes on"),
        *("task-" + made_up(40), "sk-learn-is-a-library-for-machine-learning-in-python", made_up(20_000)),
    ],
    ids=range(6),
)
def test_what_does_not(text):
    assert leaks.find(text.encode()) == []


def test_a_write_warns_once_without_repeating_the_secret_and_still_saves(codex):
    reply = codex.text("create_note", project="SHOP", title="Deploy", body=f"Use {codex.token}")
    assert "looks like an Afterchat token" in reply
    assert "afterchat purge SHOP-N1" in reply
    assert codex.token not in reply
    assert codex.update_note(ref="SHOP-N1", append="More").notices == []
    assert "GitHub token" in codex.text("update_note", ref="SHOP-N1", append=GITHUB)
    assert "GitHub token" in codex.text("update_task", ref=codex.task(), comment=GITHUB)


def test_a_files_warning_cites_the_line(codex):
    content = zipped({"a.log": log(5), "b.env": log(20_000, L19000=f"TOKEN={GITHUB}").encode("utf-16")})
    [warning] = codex.upload(content, "a.zip").notices
    assert "SHOP-F1:b.env#L19000 looks like a GitHub token" in warning
