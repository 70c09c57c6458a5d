import pytest
from django.apps import apps

from afterchat.domain.caller import Checkout, GitFacts
from afterchat.ops import gateway
from tests.support.cast import Actor

SECRET = "zq7hunter"


def everything_stored():
    return str([list(model.objects.values()) for model in apps.get_app_config("store").get_models()]).lower()


@pytest.fixture
def tainted(owner):
    """A task that has had the secret in every place where text goes."""
    git = GitFacts(branch=f"fix-{SECRET}", head="a" * 40, changed=(f"{SECRET}.txt",), changed_count=1)
    writer = Actor("owner", checkout=Checkout((), facts=git))
    fields = {
        "title": SECRET,
        "context": f"{SECRET} " * 3000,
        "direction": SECRET,
        "acceptance": SECRET,
        "tags": SECRET,
    }
    ref = gateway.call(writer.caller, "create_task", {"project": "SHOP", **fields}, idempotency_key="one").ref
    gateway.call(owner.caller, "create_note", {"project": "SHOP", "title": "Kept", "link": ref}, idempotency_key="two")
    writer.update_task(ref=ref, comment=SECRET, status="dropped", reason=SECRET)
    return writer.update_task(ref=ref, context="Cleaned", if_revision=2, move_to="FARM").ref


def test_it_erases_the_text_everywhere_and_leaves_a_tombstone(owner, tainted):
    assert "backups and exports" in owner.purge(ref=tainted).out_of_reach[0]
    assert SECRET not in everything_stored()
    assert owner.found(SECRET) == owner.listed(status="all, deleted") == owner.links("SHOP-N1") == []
    assert "[purged]" in owner.text("get", refs="SHOP-1", revision=1)
    assert "was purged" in owner.refused("update_task", ref=tainted, deleted=False)
    assert owner.kinds(ref=tainted)[-1] == "purged"


@pytest.mark.sqlite
def test_no_trace_is_left_in_the_files(owner, tainted, store):
    def traces():
        return sum(file.read_bytes().count(SECRET[2:].encode()) for file in store.iterdir())

    assert traces()
    owner.purge(ref=tainted)
    assert not traces()


def test_one_comment_can_be_purged_alone(owner):
    note, ref = owner.note(), owner.task("Stays")
    owner.update_task(ref=ref, comment=f"{SECRET} {note}")
    owner.update_task(ref=ref, comment="Harmless")
    owner.purge(ref=f"{ref}.1")
    assert SECRET not in everything_stored()
    assert [(entry.text, entry.purged) for entry in owner.read(ref).entries] == [("", True), ("Harmless", False)]
    assert (owner.found("harmless"), owner.links(ref)) == ([ref], [])


def test_it_names_the_backups_and_the_records_that_it_cannot_reach(owner, store):
    ref = owner.note()
    quoting = owner.task(context=f"As {ref} says")
    (store / "backups").mkdir(parents=True)
    (store / "backups" / "old.db").touch()
    places = "\n".join(owner.purge(ref=ref).out_of_reach)
    assert quoting in places
    assert f"1 in {store / 'backups'}" in places or "PostgreSQL" in places
    owner.purge(ref=ref)
    assert owner.kinds(event="purged") == ["purged"]
