import pytest

from afterchat.domain.caller import Checkout
from afterchat.errors import Unauthorized
from afterchat.ops import gateway
from afterchat.store.models import Actor as Stored
from afterchat.store.models import Receipt
from tests.support.cast import Actor
from tests.support.processes import afterchat


def test_each_role_has_the_rights_of_the_one_below_and_more(owner):
    ada, task = owner.new_person("ada"), owner.task()
    owner.update_project(key="SHOP", require_review=True)
    assert ada.listed(type="project") == ["GLOBAL"]
    assert "afterchat user grant ada --reader SHOP" in ada.refused("get", refs="SHOP")
    owner.grant_user(name="ada", reader="SHOP")
    assert "`afterchat user grant ada --writer SHOP`" in ada.refused("update_task", ref=task, comment="x")
    owner.grant_user(name="ada", writer="SHOP")
    ada.update_task(ref=task, comment="x")
    deeds = [
        ("update_task", {"ref": task, "status": "done", "reason": "Trust me"}),
        ("update_project", {"key": "SHOP", "verify": "true"}),
        ("grant_user", {"name": "ada", "admin": "SHOP"}),
        ("purge", {"ref": task}),
    ]
    for operation, arguments in deeds:
        assert "`afterchat user grant ada --admin SHOP`" in ada.refused(operation, **arguments)
    owner.grant_user(name="ada", admin="SHOP")
    for operation, arguments in deeds:
        ada.call(operation, arguments)
    for operation, arguments in [("add_user", {"name": "bo"}), ("reindex", {}), ("revoke_user", {"name": "ada"})]:
        assert "Only the owner" in ada.refused(operation, **arguments)
    for role, left in (("admin", {"SHOP": "writer"}), ("writer", {"SHOP": "reader"}), ("reader", {})):
        assert owner.revoke_user(name="ada", **{role: "SHOP"}).roles == left
    assert owner.history(event="user_granted").events[0].facts == {"user": "ada", "reader": ["SHOP"]}


def test_an_agent_never_exceeds_its_person(owner):
    ada = owner.new_person("ada", writer="SHOP", exec=True)
    helper = ada.new_agent("helper", write="SHOP", exec=True)
    assert helper.listed(type="project") == ["GLOBAL", "SHOP"]
    for asker in (ada, owner):
        assert "No project" in asker.refused("grant_agent", name="helper", read="FARM")
        assert "may only read GLOBAL" in asker.refused("grant_agent", name="helper", write="GLOBAL")
    owner.revoke_user(name="ada", writer="SHOP", exec=True)
    assert "neither may its person" in helper.refused("create_task", project="SHOP", title="x")
    assert "user grant ada --exec" in ada.refused("add_agent", name="other", exec=True)
    owner.revoke_user(name="ada", reader="SHOP")
    assert helper.listed(type="project") == ["GLOBAL"]
    owner.revoke_user(name="ada")
    owner.add_user(name="ada", writer="SHOP")
    for token in (ada.token, helper.token):
        with pytest.raises(Unauthorized):
            gateway.holder_with_bearer(f"Bearer {token}")


def test_a_project_that_an_agent_creates_is_its_own_and_its_persons(owner, codex):
    ada = owner.new_person("ada")
    helper = ada.new_agent("helper", home="LAB", read="GLOBAL")
    helper.create_project(key="LAB")
    assert (helper.task(), ada.list_users().users[0].roles) == ("LAB-1", {"LAB": "admin"})
    assert "--write LAB" in codex.refused("create_task", project="LAB", title="x")


def test_nobody_takes_over_anothers_agent_or_repository(owner):
    ada, bo = owner.new_person("ada", admin="FARM", writer="SHOP"), owner.new_person("bo")
    named_itself = gateway.agent_for_client("cursor")
    assert "another person's agent" in ada.refused("add_agent", name=named_itself)
    bo.new_agent("claude-code")
    assert gateway.agent_for_client("claude-code") == "claude-code-agent"
    Actor("owner", checkout=Checkout(("id:shop", "remote:example.com/shop"))).bind_project(key="SHOP")
    taker = Actor("ada", checkout=Checkout(("id:farm",)))
    taker.bind_project(key="FARM")
    taker = Actor("ada", checkout=Checkout(("id:farm",), ("remote:example.com/shop",)))
    assert "Only an admin of SHOP" in taker.refused("bind_project", key="FARM", rebind=True)


def test_no_secret_is_kept_for_a_retry(owner):
    for operation, arguments in [
        ("add_agent", {"name": "codex"}),
        ("issue_token", {}),
        ("add_user", {"name": "ada"}),
        ("sign_in_link", {}),
        ("set_password", {"password": "a long enough kettle"}),
    ]:
        gateway.call(owner.caller, operation, arguments, idempotency_key=operation)
    assert set(Receipt.objects.values_list("answer", flat=True)) == {""}
    assert Stored.objects.get(name="owner").check_password("a long enough kettle")
    assert "kettle" not in owner.refused("set_password", password="kettle" * 200)


def test_the_commands_add_list_and_revoke(owner):
    said = afterchat("user", "add", "Ada", "--admin", "shop", "--read", "FARM", "--as-owner").stdout
    assert said.startswith("ada: admin of SHOP; reader of FARM; never signed in\n")
    assert "http://127.0.0.1:8740/sign-in/afc_" in said
    afterchat("agent", "add", "helper", "--person", "ada", "--write", "SHOP", "--expires", "30d", "--as-owner")
    assert (
        "helper (of ada): writes to SHOP; reads all that ada reads; token never used, expires"
        in afterchat("agent", "list").stdout
    )
    afterchat("user", "revoke", "ada", "--as-owner")
    assert afterchat("user", "list").stdout.startswith("ada: revoked\nowner: every right")
    assert "user_added ada (admin SHOP; reader FARM; as owner)" in afterchat("history").stdout


def test_an_admin_learns_nothing_of_a_members_account_and_the_member_may_leave(owner):
    ada, bo = owner.new_person("ada", admin="SHOP"), owner.new_person("bo")
    told = ada.grant_user(name="bo", reader="SHOP")
    assert (told.offered, told.has_password, told.key) == ({"SHOP": "reader"}, None, None)
    assert bo.accept_role(project="SHOP").role == "reader"
    assert bo.revoke_user(name="bo", reader="SHOP").roles == {}


def test_what_an_agent_loses_with_its_person_does_not_come_back_with_the_role(owner):
    ada = owner.new_person("ada", writer=["SHOP", "FARM"], exec=True)
    helper = ada.new_agent("helper", write=["SHOP", "FARM"], read="GLOBAL", exec=True)
    owner.grant_user(name="ada", reader="SHOP")
    owner.revoke_user(name="ada", reader="FARM", exec=True)
    owner.grant_user(name="ada", writer=["SHOP", "FARM"], exec=True)
    [agent] = owner.list_agents().agents
    assert (agent.write, agent.exec, helper.listed(type="project")) == ([], False, ["GLOBAL", "SHOP"])
    assert [event.facts for event in owner.history(event="agent_revoked").events] == [
        {"agent": "helper", "write": ["SHOP"], "read": []},
        {"agent": "helper", "write": ["FARM"], "read": ["FARM"], "exec": True},
    ]
