"""Each long text that is declared works everywhere, with no list of its own to add it to."""

import json

import pytest
from django.db import models

from afterchat import render
from afterchat.domain import long_texts
from afterchat.store import splices
from afterchat.store.models import Record, Revision
from afterchat.store.models.records import PROSE
from tests.support.processes import afterchat, serving
from tests.support.signing_in import browser
from tests.support.workspaces import files_with

each_text = pytest.mark.parametrize("field", long_texts.ALL, ids=long_texts.NAMES)


def create(owner, field, text):
    return getattr(owner, f"create_{field.record_type}")(project="SHOP", title="A record", **{field.name: text}).ref


def update(owner, field, ref, **arguments):
    return getattr(owner, f"update_{field.record_type}")(ref=ref, **arguments)


@pytest.mark.sqlite
def test_every_text_column_is_declared():
    columns = {one.name for one in Record._meta.fields if isinstance(one, models.TextField)}
    assert columns == {"title", *PROSE}, "List it in domain/long_texts.py, or a purge would leave it behind."


@each_text
def test_it_is_saved_revised_found_shown_and_cleared(owner, field):
    ref = create(owner, field, "A flamingo")
    update(owner, field, ref, if_revision=1, **{field.name: "A pangolin"})
    assert getattr(owner.get(refs=ref, revision=1).items[0], field.name) == "A flamingo"
    assert (owner.found("flamingo"), owner.found("pangolin"), owner.found("angoli", exact=True)) == ([], [ref], [ref])
    assert "A pangolin" in render.text(owner.get(refs=ref))
    if field.record_type == "task":
        assert "A pangolin" in render.text(owner.get_runbook(task=ref))
    assert getattr(update(owner, field, ref, clear=field.name), field.name) == ""


@each_text
def test_a_purge_erases_it(owner, store, field):
    ref = create(owner, field, "A flamingo")
    owner.purge(ref=ref)
    assert "flamingo" not in str([*Record.objects.values(), *Revision.objects.values()])
    assert files_with("flamingo", store) == []


@each_text
def test_it_can_be_filled_in_a_record_from_before_it_was_added(owner, field, monkeypatch):
    with monkeypatch.context() as earlier:
        fields = tuple(name for name in splices.FIELDS[field.record_type] if name != field.name)
        earlier.setitem(splices.FIELDS, field.record_type, fields)
        ref = create(owner, field, None)
    assert owner.validate_ledger().fault is None
    update(owner, field, ref, **{field.name: "A flamingo"})
    assert getattr(update(owner, field, ref, revert_to=1, if_revision=2), field.name) == ""


@pytest.mark.sqlite
def test_each_has_a_flag_a_field_in_a_form_and_a_place_on_its_page(owner):
    with serving("--no-runner") as server, browser(server, owner) as person:
        for field in long_texts.ALL:
            flag = f"--{field.name.replace('_', '-')}"
            added = afterchat(field.record_type, "add", "A record", "-p", "SHOP", flag, "A flamingo", "--json")
            ref = json.loads(added.stdout)["ref"]
            assert f'name="{field.name}"' in person.get(f"/edit/{ref}").text
            person.submit(f"/edit/{ref}", **{field.name: "A pangolin"})
            assert "A pangolin" in person.get(f"/r/{ref}").text
