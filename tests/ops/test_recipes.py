"""A project's repository and credentials."""

import pytest

from afterchat import render
from afterchat.domain.repositories import clone_address, over_https
from afterchat.errors import Forbidden, Invalid, NeedsConsent
from tests.support.cast import Actor
from tests.support.processes import repository
from tests.support.work import InCheckout

ADDRESS = "https://git.example/shop.git"


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("https://ann:hunter2@git.example/shop.git", ADDRESS),
        ("https://hunter2@git.example/shop.git?token=hunter2#hunter2", ADDRESS),
        ("https://ann:hun/ter2@git.example/shop.git", None),
        ("https://ann:12/ter2@git.example/shop.git", None),
        ("https://ann:h@un/ter2@git.example/shop.git", None),
        ("https://hun/ter2@git.example/shop.git", None),
        ("ssh://git:hunter2@git.example:2222/shop.git", "ssh://git@git.example:2222/shop.git"),
        ("git@git.example:a/shop.git", "git@git.example:a/shop.git"),
        ("ann:hunter2@git.example:shop.git", None),
        *((local, None) for local in ("/srv/shop", "../shop", "file:///srv/shop", "file:/srv/shop", "C:/shop")),
        *((program, None) for program in ("ext::true", "-oProxyCommand=true:a", "ssh://-oProxyCommand=true/a")),
    ],
)
def test_an_address_has_no_password_and_is_on_a_network(given, kept):
    assert clone_address(given) == kept


def test_an_ssh_address_has_a_twin_for_a_token():
    assert over_https("git@git.example:shop.git") == over_https("ssh://git@git.example:22/shop.git") == ADDRESS
    assert over_https(ADDRESS) is None


@pytest.mark.parametrize("change", [{"repository": ADDRESS}, {"credentials": ["git"]}])
def test_only_an_admin_who_consents_chooses_them(owner, codex, change):
    for actor, error in ((codex, Forbidden), (owner.new_person("ann", writer="SHOP"), Forbidden)):
        with pytest.raises(error):
            actor.update_project(key="SHOP", **change)
    with pytest.raises(NeedsConsent):
        Actor("owner").update_project(key="SHOP", **change)
    assert change.items() <= owner.update_project(key="SHOP", **change).policy.model_dump().items()
    assert owner.history(limit=1).events[0].facts["fields"] == list(change)


def test_a_refused_address_is_not_repeated(owner):
    with pytest.raises(Invalid, match="another machine can clone") as refusal:
        owner.update_project(key="SHOP", repository="ftp://ann:hunter2@git.example/shop")
    assert "hunter2" not in str(refusal.value)


def test_binding_records_the_first_address_only_and_not_for_a_mere_writer(owner, codex, tmp_path):
    shop = repository(tmp_path / "shop")

    def bound(actor, address):
        return InCheckout(actor, shop).bind_project(key="SHOP", repository=address)

    refused = bound(codex, ADDRESS)
    assert not refused.policy.repository and f"--repository {ADDRESS}" in render.text(refused)
    assert bound(owner, ADDRESS).policy.repository == ADDRESS
    assert bound(owner, "https://git.example/fork.git").policy.repository == ADDRESS
    owner.update_project(key="SHOP", clear=["repository"])
    assert not bound(owner, ADDRESS).policy.repository


def test_a_caller_with_no_checkout_is_told_the_call_that_it_may_make(owner, codex):
    owner.update_project(key="SHOP", repository=ADDRESS)
    builder = owner.new_agent("builder", write="SHOP", exec=True)
    task = owner.task()
    assert f"create_workspace with task=REF instead: that claims it, and clones `{ADDRESS}`" in render.text(
        builder.briefing(project="SHOP")
    )
    assert f"`{ADDRESS}`. create_workspace with task={task} clones it" in render.text(builder.start_work(task=task))
    assert "create_workspace" not in render.text(codex.briefing()) + render.text(codex.get_runbook(task=task))
