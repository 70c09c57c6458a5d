import json

import pytest

from afterchat.cli.import_sending import Sending
from afterchat.ops.undo import steps
from tests.support.importing import bring, command, issue, run, save

COMMENT = {"author": {"login": "ann"}, "body": "Soon?", "createdAt": "2026-03-02T00:00:00Z"}


@pytest.fixture
def export(owner, tmp_path):
    def write(*issues):
        return save(tmp_path, {"issues.json": json.dumps(issues)}) / "issues.json"

    return write


def undo(*words, **more):
    return command("import", "undo", *words, **more)


def live(actor):
    return sorted(one.ref for one in actor.list_items(project="SHOP", type="task").items)


def test_a_folders_import_goes_whole_and_can_be_made_anew(owner, tmp_path):
    issues = json.dumps([issue(1, comments=[COMMENT], parent={"number": 2}), issue(2)])
    folder = save(tmp_path / "shop", {"issues.json": issues, "TODO.md": "- [ ] Pay by card\n"})
    said = run(folder)
    [made] = owner.list_imports().imports
    assert f"`afterchat import undo {made.number}`" in said
    assert "To delete: 3 records" in undo("--dry-run")
    assert len(live(owner)) == 3
    assert "Deleted: 3 records" in undo(str(made.number))
    assert (live(owner), owner.found("card")) == ([], [])
    assert "3 new records, undone" in command("import", "list")
    assert "is left to undo" in undo(str(made.number))
    again = json.loads(run(folder, "--json"))
    assert (again["tasks"], again["comments"], again["links"]) == (3, 1, 1)
    assert owner.validate_ledger().valid


def test_what_somebody_has_worked_on_stays_and_is_not_doubled(owner, codex, export):
    source = export(issue(1, comments=[COMMENT], parent={"number": 2}), issue(2))
    bring(source)
    codex.update_task(ref="SHOP-1", comment="On it.")
    assert "stays: the import made it, but others have changed" in undo()
    assert live(owner) == ["SHOP-1"]
    again = bring(source)
    assert (again.tasks, again.comments, again.links, again.skipped) == (1, 0, 1, [])


def test_a_second_import_is_reversed_and_then_the_first(owner, export):
    first = bring(export(issue(1, parent={"number": 2}), issue(2)))
    later = export(issue(1, day=2, title="New", state="CLOSED", comments=[COMMENT], parent=None), issue(2))
    second = bring(later)
    said = undo()
    assert f"The earlier import {first.import_number} added 2 records from github" in said
    assert f"`afterchat import undo {first.import_number}`" in said
    task = owner.read("SHOP-1")
    assert (task.title, task.status, task.entries[0].withdrawn) == ("Issue 1", "todo", True)
    third = bring(later)
    assert third.model_copy(update={"import_number": second.import_number}) == second
    assert f"import {third.import_number} has changed it since" in undo(str(first.import_number))
    undo(str(third.import_number))
    undo(str(first.import_number))
    assert live(owner) == []
    assert all(one.is_undone for one in owner.list_imports().imports)


def test_an_edit_after_the_import_survives_its_undo(owner, export):
    bring(export(issue(1)))
    bring(export(issue(1, day=2, title="Theirs", labels=["bug"])))
    owner.update_task(ref="SHOP-1", title="Ours")
    undo()
    assert (owner.read("SHOP-1").title, owner.read("SHOP-1").tags) == ("Ours", [])


def test_an_agent_undoes_only_its_own_and_the_owner_anyones(owner, codex, export):
    owners = bring(export(issue(1))).import_number
    assert "is owner's" in codex.refused("undo_import", number=owners, apply=True)
    bring(export(issue(1), issue(2)), "--agent", "codex")
    undo("--agent", "codex")
    assert live(owner) == ["SHOP-1"]
    agents = str(bring(export(issue(1), issue(2)), "--agent", "codex").import_number)
    assert "Only a person" in undo(agents, exits=1)
    undo(agents, "--as-owner")
    assert live(owner) == ["SHOP-1"]


def test_an_undo_that_was_cut_short_is_completed(owner, export, monkeypatch):
    bring(export(issue(1), issue(2, parent={"number": 1}), issue(3)))
    remove = steps.delete

    def dying(may, record, write, **facts):
        if record.ref == "SHOP-1":
            raise KeyboardInterrupt
        remove(may, record, write, **facts)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("afterchat.store.ledger.TURN_S", 0)
        patch.setattr(steps, "delete", dying)
        owner.undo_import(apply=True)
    assert live(owner) == ["SHOP-1"]
    assert (owner.undo_import(apply=True).deleted, live(owner)) == (1, [])


@pytest.fixture
def cut_short(export, monkeypatch):
    """An export whose import was stopped after its records, and before their links."""
    source = export(issue(1, parent={"number": 2}), issue(2))
    batches = Sending._batches

    def dying(sending, total):
        yield next(batches(sending, total))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Sending, "_batches", dying)
        run(source, exits=1)
    return source


def test_an_import_that_was_cut_short_and_its_rerun_are_undone_as_one(owner, cut_short):
    assert "An undo takes back both runs" in run(cut_short)
    assert len(owner.list_imports().imports) == 1
    undo()
    assert live(owner) == []


def test_an_import_after_the_rerun_is_a_new_one(owner, export, cut_short):
    run(cut_short)
    run(export(issue(1, parent={"number": 2}), issue(2), issue(3)))
    undo()
    assert live(owner) == ["SHOP-1", "SHOP-2"]


def test_a_rerun_is_an_import_of_its_own_if_another_came_between(owner, cut_short, tmp_path):
    run(save(tmp_path, {"TODO.md": "- [ ] Pay by card\n"}) / "TODO.md")
    run(cut_short)
    *_, first = owner.list_imports().imports
    assert f"`afterchat import undo {first.number}`" in undo()
