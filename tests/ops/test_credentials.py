import base64
import stat

import pytest

from tests.support.workspaces import SECRET, Shell, files_with, hosting, rows_with


@pytest.fixture
def github(owner, codex):
    return owner.add_credential(name="GitHub", env="GITHUB_TOKEN", secret=SECRET, allow="codex", description="Pushes")


def secret_of(name):
    from afterchat.store import sealing
    from afterchat.store.models import Credential

    return sealing.unseal(Credential.objects.get(name=name).sealed)


def test_a_secret_is_kept_encrypted_and_only_its_metadata_is_shown(owner, codex, github, store):
    assert (github.ref, github.notices) == (
        "CRED-1",
        ["To use it, codex also needs `afterchat agent grant codex --exec`."],
    )
    line = "CRED-1 github: Pushes (in $GITHUB_TOKEN; for codex)"
    assert codex.text("list_items", type="credentials") == f"1 credential:\n{line}"
    assert codex.text("get", refs="cred-1") == line
    assert "credential_added CRED-1 (changed description, env, secret; allowed codex)" in owner.text("history")
    assert secret_of("github") == SECRET.encode() and not rows_with(SECRET) and not files_with(SECRET, store)
    assert stat.S_IMODE((store / "credentials.key").stat().st_mode) == 0o600
    assert not rows_with((store / "credentials.key").read_text().split()[-1])


def test_only_its_person_and_the_agents_that_they_name_know_of_it(owner, codex, outsider, github):
    ada = owner.new_person("ada", admin="SHOP")
    for other in (outsider, ada, ada.new_agent("adas", write="SHOP")):
        assert other.listed(type="credential") == []
        assert other.refused("get", refs="CRED-1") == other.refused("get", refs="CRED-9").replace("9", "1")
    assert "no credential" in ada.refused("update_credential", name="CRED-1", allow="adas")
    assert "no credential" in ada.refused("grant_agent", name="adas", credentials="github")
    assert "no agent named adas" in owner.refused("update_credential", name="github", allow="adas")
    assert "Only ada" in owner.refused("grant_agent", name="adas", credentials="github")
    assert "Only a person" in codex.refused("update_credential", name="github", allow="outsider")

    assert owner.grant_agent(name="outsider", credentials="github").credentials == ["github"]
    assert owner.revoke_agent(name="codex", credentials="CRED-1").revoked is False
    assert (codex.listed(type="credential"), outsider.listed(type="credential")) == ([], ["CRED-1"])
    owner.revoke_agent(name="outsider")
    assert owner.add_agent(name="outsider").credentials == []


def test_a_removed_one_frees_its_name_but_not_its_ref(owner, github):
    assert "You have a credential named github" in owner.refused(
        "add_credential", name="github", env="A", secret=SECRET
    )
    assert owner.remove_credential(name="github").removed
    assert owner.add_credential(name="github", env="A", secret=SECRET).ref == "CRED-2"


@pytest.mark.parametrize("saved", [b"token\n", b"token\r\n", b"\xef\xbb\xbftoken", "token\r\n".encode("utf-16")])
def test_a_variable_is_the_same_however_it_was_saved_and_a_file_is_kept_whole(owner, saved):
    owner.add_credential(name="variable", env="A", secret_base64=base64.b64encode(saved).decode())
    owner.add_credential(name="file", file=".env", secret_base64=base64.b64encode(saved).decode())
    assert (secret_of("variable"), secret_of("file")) == (b"token", saved)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"env": f"A={SECRET}"}, "only a variable's name"),
        ({"env": "A", "file": "a"}, "not both"),
        ({}, "Say how commands get it"),
        ({"file": "/etc/passwd"}, "name a file in the workspace"),
        ({"file": "~/../a"}, "name a file in the workspace"),
        ({"file": "a", "mode": "rw"}, "octal"),
        ({"env": "A", "secret": "abc"}, "must be 4 bytes"),
        ({"env": "A", "secret": SECRET * 10_000}, "at most"),
        ({"env": "A", "secret": [SECRET]}, "valid string"),
        ({"env": "A", "secret_base64": SECRET}, "not valid base64"),
        ({"env": "A", "secret_base64": "/wD/AP8A"}, "Keep this secret as a file"),
    ],
)
def test_bad_input_is_explained_without_being_repeated(owner, given, said):
    message = owner.refused("add_credential", **{"name": "a", "secret": SECRET} | given)
    assert said in message and SECRET[:10] not in message


def test_the_key_is_rotated_under_a_running_workspace(owner, github, store):
    owner.configure_workspaces(native=True)
    key = store / "credentials.key"
    with hosting():
        shell, old = Shell(owner, executor="native", credentials="github"), key.read_text()
        assert owner.rotate_key().credentials == 1
        key.write_text(key.read_text().replace(old.split()[-1], ""))
        assert shell("echo ${#GITHUB_TOKEN}") == str(len(SECRET)) and secret_of("github") == SECRET.encode()
        key.write_text(old)
        assert "encrypted with a key that is not in" in owner.refused("exec", workspace="WS-1", command="true")


def test_a_lost_key_is_never_replaced_unasked(owner, github, store):
    assert "is not lost" in owner.refused("rotate_key", lost=True)
    (store / "credentials.key").unlink()
    assert "rotate-key --lost" in owner.refused("add_credential", name="other", env="A", secret=SECRET)
    assert "rotate-key --lost" in owner.refused("rotate_key")
    assert [one.result for one in owner.diagnose().findings if one.name == "key"] == ["fail"]
    assert owner.rotate_key(lost=True).credentials == 1 and owner.listed(type="credential") == []
    assert owner.add_credential(name="github", env="A", secret=SECRET).ref == "CRED-2"
