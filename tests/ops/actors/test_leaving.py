"""Nothing of a revoked person passes to the next person under that name."""

from importlib import import_module

import pytest
from django.apps import apps

from afterchat.errors import Unauthorized
from afterchat.ops import gateway
from afterchat.ops.actors import apps as oauth_apps
from afterchat.schemas.agents import App
from afterchat.store.ledger import writing
from afterchat.store.models import Actor as Stored
from afterchat.store.models import Credential
from tests.support.processes import serving
from tests.support.signing_in import App as Client
from tests.support.signing_in import bearer_status, browser
from tests.support.workspaces import pretended_runner


def add_credential(person, name):
    person.add_credential(name=name, env="TOKEN", secret=f"the secret of {name}")


def revoke_as_the_release_did(owner, name):
    """It left their credentials."""
    with writing(owner.caller) as write:
        person = Stored.objects.get(name=name)
        for actor in (person, *person.agents.all()):
            actor.shut_out()
        write.event("user_revoked", user=name)


def test_the_next_person_has_no_credential_runner_agent_role_offer_or_claim(owner):
    ada, bo = owner.new_person("ada", admin="SHOP", exec=True), owner.new_person("bo", admin="FARM")
    add_credential(ada, "github")
    ada.enroll_runner(name="laptop")
    helper = ada.new_agent("helper", write="SHOP", exec=True, credentials="github", runners="laptop")
    helper.start_work(task=(task := helper.task()))
    ada.connect_app(name="chat", client_id="its-id", write="SHOP")
    client = gateway.agent_for_client("cursor", "ada")
    bo.grant_user(name="ada", reader="FARM"), ada.grant_user(name="bo", reader="SHOP")
    gateway.call(ada.caller, "create_note", {"project": "SHOP", "title": "Hers"}, idempotency_key="first")

    owner.revoke_user(name="ada")
    assert (Credential.objects.get().sealed, owner.kinds(event="credential_removed")) == ("", ["credential_removed"])
    added = owner.add_user(name="ada", writer="SHOP", exec=True)

    assert (added.roles, added.offered, added.key) == ({"SHOP": "writer"}, {}, None)
    assert ada.listed(type="credential") == ada.listed(type="runner") == ada.list_agents().agents == []
    assert "no credential" in ada.refused("add_agent", name="helper", credentials="CRED-1")
    assert bo.list_offers().offers == []
    assert owner.read(task).run.state == "silent"
    again = gateway.call(ada.caller, "create_note", {"project": "SHOP", "title": "Mine"}, idempotency_key="first")
    assert again.ref == "SHOP-N2"
    assert not oauth_apps.recognise("ada", App(client_id="its-id"), "chat").is_back
    assert gateway.agent_for_client("cursor", "ada") != client
    fresh = ada.add_agent(name="helper")
    assert (fresh.write, fresh.exec, fresh.credentials, fresh.runners) == ([], False, [], [])
    for token in (ada.token, helper.token):
        with pytest.raises(Unauthorized):
            gateway.holder_with_bearer(f"Bearer {token}")


def test_the_next_person_sees_no_workspace_or_command_of_the_last(owner):
    ada = owner.new_person("ada", writer="SHOP", exec=True)
    owner.configure_workspaces(ask="deploy")
    with pretended_runner():
        workspace = ada.create_workspace(project="SHOP").ref
        ada.exec(workspace=workspace, command="deploy her plans", wait_s=0)
    owner.revoke_user(name="ada")
    owner.add_user(name="ada", writer="SHOP", exec=True)
    assert "no workspace" in ada.refused("get", refs=workspace)
    assert ada.listed(type="workspace", status="all") == []
    assert ["her plans" in reader.text("history") for reader in (owner, ada)] == [True, False]


@pytest.mark.sqlite
def test_no_password_session_or_app_of_the_last_person_signs_in(owner):
    ada = owner.new_person("ada", writer="SHOP")
    ada.set_password(password="a long enough kettle")
    with serving("--no-runner") as server, browser(server, ada) as session, browser(server) as stranger:
        tokens = Client(server).connect(session)
        owner.revoke_user(name="ada")
        added = owner.add_user(name="ada", writer="SHOP")
        assert (added.has_password, added.last_signed_in_at) == (False, None)
        assert session.get("/account").headers["location"].startswith("/sign-in")
        assert stranger.submit("/sign-in", username="ada", password="a long enough kettle").status_code == 400
        assert bearer_status(server, tokens["access_token"]) == 401


def test_what_a_revocation_left_in_the_store_is_cleared_when_the_name_is_added(owner):
    ada = owner.new_person("ada", exec=True)
    add_credential(ada, "github")
    revoke_as_the_release_did(owner, "ada")
    owner.add_user(name="ada", exec=True)
    assert ada.listed(type="credential") == []


def test_the_upgrade_erases_what_was_inherited_and_keeps_what_is_a_persons_own(owner):
    ada, bo = owner.new_person("ada", exec=True), owner.new_person("bo", writer="SHOP", exec=True)
    for person, name in ((ada, "inherited"), (ada, "described"), (ada, "replaced"), (bo, "untouched")):
        add_credential(person, name)
    ada.new_agent("old"), ada.new_agent("revived")
    owner.revoke_user(name="bo", writer="SHOP")
    revoke_as_the_release_did(owner, "ada")
    with writing(owner.caller) as write:
        Stored.objects.filter(name="ada").update(is_active=True, executes=True)
        write.event("user_added", user="ada", exec=True)
    ada.new_agent("revived", credentials="inherited")
    ada.update_credential(name="described", description="Found it here")
    ada.update_credential(name="replaced", secret="her own secret")
    add_credential(ada, "own")

    import_module("afterchat.store.migrations.0010_offers_and_apps").part_from_the_revoked(apps, None)

    assert sorted(Credential.objects.exclude(sealed="").values_list("name", flat=True)) == [
        "own",
        "replaced",
        "untouched",
    ]
    assert [(one.name, one.credentials) for one in ada.list_agents().agents] == [("revived", [])]
