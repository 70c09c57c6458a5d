from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection

from afterchat.store.models import KnownApp
from tests.support.processes import serving
from tests.support.signing_in import CALLBACK, App, bearer_status, browser, form_on

HOSTED = "https://chat.example/back"
NARROW = {"name": "my-chat", "read_all": None, "read": "FARM", "write": "SHOP"}
AS_IT_WAS = {"name": ["my-chat"], "read": ["FARM", "SHOP"], "write": ["SHOP"]}


@pytest.fixture
def server(owner):
    with serving("--no-runner") as server:
        yield server


@pytest.fixture
def person(server, owner):
    with browser(server, owner) as client:
        yield client


def suggested(person, app, **changes):
    return form_on(person.get(app.consent_page(**changes)))


def allow_as_shown(person, app):
    return app.connect(person, {"read_all": None} | suggested(person, app))


def agents(owner):
    return [(one.name, one.reads_all, one.read, one.write) for one in owner.list_agents().agents]


def test_an_app_comes_back_under_the_name_and_with_the_rights_that_it_was_given(server, person, owner):
    app = App(server)
    app.connect(person, NARROW)
    before = agents(owner)
    assert suggested(person, app) == AS_IT_WAS
    allow_as_shown(person, app)
    owner.revoke_token(name="my-chat")
    assert bearer_status(server, allow_as_shown(person, app)["access_token"]) == 200
    assert agents(owner) == before
    owner.revoke_agent(name="my-chat")
    assert suggested(person, app) == {"name": ["my-chat"]}


def test_a_hosted_app_that_registers_again_is_known_by_its_address(server, person, owner):
    first = App(server, redirect_uri=HOSTED).connect(person, NARROW)
    before, again = agents(owner), App(server, redirect_uri=HOSTED)
    assert suggested(person, again) == AS_IT_WAS
    second = allow_as_shown(person, again)
    assert agents(owner) == before
    assert [bearer_status(server, one["access_token"]) for one in (first, second)] == [401, 200]


def test_an_app_that_only_has_the_name_gets_neither_the_agent_nor_more_to_read(server, person, owner):
    for name, address in (("hosted", HOSTED), ("local", CALLBACK)):
        real = App(server, redirect_uri=address).connect(person, NARROW | {"name": name})
        for liar in (
            App(server),
            App(server, redirect_uri="https://other.example/back"),
            App(server, redirect_uri=HOSTED, redirect_uris=[HOSTED, "https://other.example/back"]),
        ):
            assert suggested(person, liar) == {"name": ["some-app"], "read": ["FARM", "SHOP"]}
            assert "Choose another name" in person.submit(liar.consent_page(), name=name, allow="yes").text
        assert bearer_status(server, real["access_token"]) == 200
    with browser(server, owner.new_person("ada", reader="SHOP")) as ada:
        assert suggested(ada, App(server, redirect_uri=HOSTED)) == {"name": ["ada-some-app"], "read_all": ["on"]}


def test_an_app_that_resembles_several_agents_is_offered_the_least(server, person):
    App(server).connect(person, NARROW)
    App(server).connect(person, {"name": "wide", "read_all": "on"})
    assert suggested(person, App(server)) == {"name": ["some-app"], "read": ["FARM", "SHOP"]}


def test_an_agent_that_was_given_a_token_is_not_its_apps_any_more(server, person, owner):
    app = App(server)
    app.connect(person, NARROW)
    owner.issue_token(name="my-chat")
    assert suggested(person, app) == {"name": ["some-app"], "read": ["FARM", "SHOP"]}
    assert "Choose another name" in person.submit(app.consent_page(), name="my-chat", allow="yes").text


def test_each_address_of_one_app_keeps_its_own_agent_also_after_the_upgrade(server, person):
    app, research = App(server, redirect_uri=HOSTED), f"{server.url}/mcp/research"
    app.connect(person, NARROW)
    app.connect(person, {"name": "my-research", "read_all": None, "read": "SHOP"}, resource=research)
    remembered = list(KnownApp.objects.order_by("pk").values())
    KnownApp.objects.all().delete()
    migration = import_module("afterchat.store.migrations.0010_offers_and_apps")
    migration.remember_apps(apps, SimpleNamespace(connection=connection))
    assert list(KnownApp.objects.order_by("pk").values()) == remembered
    assert suggested(person, app) == AS_IT_WAS
    assert suggested(person, app, resource=research) == {"name": ["my-research"], "read": ["SHOP"]}


def test_a_box_that_is_hidden_is_not_saved(server, person, owner):
    App(server).connect(person, {"read": "FARM"})
    assert owner.revoke_agent(name="app", read_all=True).read == []
