"""A recognised token is refused or masked, whichever way it comes."""

import pytest

from afterchat import catalog
from afterchat.ops.core import screening
from tests.support import importing
from tests.support.cast import Actor
from tests.support.files import log, stored, zipped
from tests.support.processes import afterchat
from tests.support.tokens import ANTHROPIC, GITHUB, PRIVATE_KEY
from tests.support.workspaces import rows_with


@pytest.fixture
def overruling(owner):
    return Actor("owner", consent="terminal", allows_secrets=True)


def test_each_write_is_refused_with_the_place_and_the_remedy(owner, codex):
    task, note = codex.task(), codex.note()
    codex.start_work(task=task)
    for actor, operation, arguments, place in [
        (codex, "create_note", {"project": "SHOP", "title": "Deploy", "body": f"A\n{codex.token}"}, "line 2 of body"),
        (codex, "create_task", {"project": "SHOP", "title": "A", "acceptance": ["B", GITHUB]}, "acceptance"),
        (codex, "update_note", {"ref": note, "append": PRIVATE_KEY}, "of append"),
        (codex, "update_task", {"ref": task, "comment": GITHUB}, "comment"),
        (codex, "update_task", {"ref": task, "status": "dropped", "reason": GITHUB}, "reason"),
        (codex, "finish_work", {"outcome": "blocked", "summary": GITHUB, "next_action": "Ask"}, "summary"),
        (owner, "update_project", {"key": "SHOP", "verify": f"TOKEN={GITHUB} make test"}, "verify"),
    ]:
        message = actor.refused(operation, **arguments)
        assert f"{place} has what looks like a secret" in message
        assert ("$TOKEN" if place == "verify" else "afterchat credential add") in message
        assert ("--not-a-secret" in message) == (actor is owner)
        assert GITHUB[4:] not in message
    assert rows_with(GITHUB[4:]) == rows_with(codex.token) == []


@pytest.mark.sqlite
def test_every_argument_that_is_not_screened_still_exists():
    names = {name for operation in catalog.OPERATIONS.values() for name in operation.args.model_fields}
    assert names >= screening._NOT_STORED


def test_a_person_overrules_and_others_can_then_edit_the_rest(overruling, codex):
    ref = overruling.note(body=f"A sample: {GITHUB}")
    codex.update_note(ref=ref, body=f"A revoked sample: {GITHUB}", if_revision=1)
    assert "secret" in codex.refused("update_note", ref=ref, append=ANTHROPIC)
    codex.update_note(ref=ref, old_text=GITHUB, new_text="gone")
    assert codex.read(ref).body == "A revoked sample: gone"


def test_an_agent_cannot_overrule(codex):
    agent = Actor("codex", is_agent=True, allows_secrets=True)
    assert "ask your person" in agent.refused("create_note", project="SHOP", title=GITHUB)


def test_a_file_is_refused_with_its_line_and_leaves_no_bytes(codex, overruling, store):
    content = zipped({"a.log": log(5), "b.env": log(2000, L1900=f"TOKEN={GITHUB}").encode("utf-16")})
    with pytest.raises(screening.SecretFound, match=r"line 1900 of 'b\.env' in a\.zip"):
        codex.upload(content, "a.zip")
    assert "line 2 of a.txt" in codex.refused("create_file", project="SHOP", name="a.txt", text=f"A\nB={GITHUB}")
    assert stored(store) == []
    assert overruling.lines(overruling.file(GITHUB)) == [GITHUB]


def test_an_env_file_is_refused_for_a_password_but_its_example_is_not(codex):
    text = "DEBUG=true\nDB_PASSWORD=Kp9-walrus\n"
    assert "line 2 of .env.local" in codex.refused("create_file", project="SHOP", name=".env.local", text=text)
    assert codex.file(text, ".env.example")
    assert codex.file("DEBUG=true\nDB_PASSWORD=\nTOKEN=$OTHER\n", ".env")


def test_an_import_masks_a_token_and_says_where(owner, tmp_path):
    (tmp_path / "a.csv").write_text(f"id,title,description\na-1,Rotate,It is {GITHUB}.\na-2,Other,\n")
    said = importing.run(tmp_path / "a.csv")
    assert "a-1" in said and "looks like a secret became ***" in said
    assert owner.read("SHOP-1").context.startswith("It is ***.")
    assert rows_with(GITHUB[4:]) == []


@pytest.mark.sqlite
def test_the_command_line_overrules_only_for_a_person(owner):
    add = ("note", "add", "Sample", "-p", "SHOP", "--body", GITHUB)
    assert "pass --not-a-secret" in afterchat(*add, exits=1).stderr
    afterchat(*add, "--not-a-secret", exits=1)
    afterchat(*add, "--not-a-secret", "--as-owner")
    assert owner.read("SHOP-N1").body == GITHUB


@pytest.mark.parametrize("command", ["PGPASSWORD=Kp9-walrus make test", "psql postgres://shop:Kp9-walrus@db/shop"])
def test_a_verify_command_is_refused_for_a_password(owner, command):
    assert "(a password)" in owner.refused("update_project", key="SHOP", verify=command)
    owner.update_project(key="SHOP", verify=command.replace("Kp9-walrus", "$PASSWORD"))
    assert rows_with("Kp9-walrus") == []
