from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import pytest
from django.utils import timezone

from afterchat.errors import Unauthorized
from afterchat.ops import gateway
from afterchat.store.ledger import writing
from afterchat.store.models import Token


def test_a_token_is_shown_once_and_only_its_hash_is_kept(codex, owner):
    assert gateway.agent_with_bearer(f"bearer {codex.token}").name == "codex"
    assert codex.token not in str(list(Token.objects.values())) + owner.history().model_dump_json()
    assert owner.history(event="agent_added").events[0].facts == {
        "agent": "codex",
        "write": ["SHOP"],
        "read": [],
        "reads_all": True,
    }
    for header in ("", codex.token, f"Basic {codex.token}", f"Bearer {Token.objects.get().digest}"):
        with pytest.raises(Unauthorized):
            gateway.agent_with_bearer(header)


def test_grants_name_projects_that_exist(owner):
    for key in ("SHOPS", "*", "all"):
        assert "No project" in owner.refused("add_agent", name="codex", write=key)
    assert owner.list_agents().agents == []


def test_a_change_of_grants_holds_from_the_next_call(codex, owner):
    assert owner.grant_agent(name="codex", write="farm").write == ["FARM", "SHOP"]
    assert codex.task(project="FARM") == "FARM-1"
    owner.revoke_agent(name="codex", write="SHOP")
    assert "may not write to SHOP" in codex.refused("create_task", project="SHOP", title="x")


def test_a_revoked_agent_comes_back_with_a_new_token_and_no_old_grant(codex, owner):
    assert "exists" in owner.refused("add_agent", name="codex")
    owner.revoke_agent(name="codex")
    again = owner.add_agent(name="codex", write="FARM")
    assert (again.write, gateway.agent_with_bearer(f"Bearer {again.token}").name) == (["FARM"], "codex")
    with pytest.raises(Unauthorized):
        gateway.agent_with_bearer(f"Bearer {codex.token}")


def test_an_agent_that_named_itself_can_be_given_a_token(owner):
    assert gateway.agent_for_client("Claude Code") == gateway.agent_for_client("claude-code") == "claude-code"
    assert owner.add_agent(name="claude-code", write="SHOP").has_token
    assert "a person's name" in owner.refused("add_agent", name="owner")


def test_a_token_shows_its_last_use_expires_and_is_replaced_with_its_rights_kept(owner):
    token = owner.add_agent(name="codex", write="SHOP", exec=True, expires="2h").token
    assert owner.list_agents().agents[0].key.last_used_at is None
    events = owner.validate_ledger().events
    gateway.agent_with_bearer(f"Bearer {token}")
    assert "token last used just now, expires" in owner.text("list_agents")
    assert owner.validate_ledger().events == events
    Token.objects.update(expires_at=timezone.now())
    with pytest.raises(Unauthorized, match=r"expired .* `afterchat agent token codex`"):
        gateway.agent_with_bearer(f"Bearer {token}")
    assert "not a time to come" in owner.refused("issue_token", name="codex", expires="2020-01-01")
    assert gateway.agent_with_bearer(f"Bearer {owner.issue_token(name='codex').token}").name == "codex"
    [agent] = owner.list_agents().agents
    assert (agent.write, agent.exec, Token.objects.count()) == (["SHOP"], True, 1)


def test_noting_a_last_use_does_not_wait_for_a_writer(codex, owner):
    with writing(owner.caller), ThreadPoolExecutor(1) as other:
        assert other.submit(gateway.agent_with_bearer, f"Bearer {codex.token}").result(timeout=20).name == "codex"
        other.submit(gateway.let_go)


def test_reading_is_narrowed_and_widened_without_a_new_token(codex, owner):
    assert "--read-all" in owner.refused("revoke_agent", name="codex", read="FARM")
    owner.revoke_agent(name="codex", read_all=True)
    assert codex.listed(type="project") == ["GLOBAL", "SHOP"]
    assert "`afterchat agent grant codex --write FARM`" in codex.refused("create_task", project="FARM", title="x")
    assert "--write GLOBAL" in codex.refused("create_note", project="GLOBAL", title="x")
    owner.grant_agent(name="codex", read_all=True)
    assert codex.listed(type="project") == ["FARM", "GLOBAL", "SHOP"]


def test_neither_an_old_link_nor_old_rights_come_with_a_name(codex, owner):
    signed = codex.sign_upload(project="SHOP").url.rpartition("/")[2]
    owner.revoke_token(name="codex")
    assert "afterchat agent token codex" in owner.refused("add_agent", name="codex", read="FARM")
    owner.revoke_agent(name="codex")
    owner.add_agent(name="codex", write="SHOP")
    with pytest.raises(Unauthorized, match="revoked"):
        gateway.signed_for("upload", unquote(signed))


def test_a_project_that_it_has_stopped_writing_to_is_not_kept_for_reading_unseen(codex, owner):
    owner.grant_agent(name="codex", write="FARM")
    owner.revoke_agent(name="codex", write="FARM")
    owner.revoke_agent(name="codex", read_all=True)
    assert codex.listed(type="project") == ["GLOBAL", "SHOP"]
    assert "reads everything (and FARM by name)" in owner.text("grant_agent", name="codex", read="FARM", read_all=True)


def test_exact_rights_replace_all_others_at_once_or_not_at_all(codex, owner):
    owner.add_credential(name="github", env="TOKEN", secret="a secret", allow="codex")
    assert "No project" in owner.refused("set_agent_rights", name="codex", write="NOPE")
    assert owner.list_agents().agents[0].write == ["SHOP"]
    for _ in range(2):
        agent = owner.set_agent_rights(name="codex", write="GLOBAL", read="FARM", exec=True)
    assert (agent.write, agent.exec, agent.credentials, agent.has_token) == (["GLOBAL"], True, [], True)
    assert codex.listed(type="project") == ["FARM", "GLOBAL"]
    assert [event.facts for event in owner.history(event=["agent_revoked", "agent_granted"]).events] == [
        {"agent": "codex", "write": ["SHOP"], "read": ["SHOP"], "reads_all": True, "credentials": ["CRED-1"]},
        {"agent": "codex", "write": ["GLOBAL"], "read": ["FARM"], "exec": True},
    ]
