import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterchat.text.reverting import without_edit
from tests.support.cast import Actor
from tests.support.files import log, zipped
from tests.support.processes import afterchat


@pytest.fixture
def undo(owner, codex):
    def previewed_and_applied(name="codex", person=owner):
        events = owner.validate_ledger().events
        preview = person.undo_agent(name=name, since="1h")
        assert owner.validate_ledger().events == events
        done = person.undo_agent(name=name, since="1h", apply=True, through=preview.through)
        assert [(one.reversed, one.kept) for one in done.records] == [
            (one.reversed, one.kept) for one in preview.records
        ]
        assert not any(one.reversed for one in person.undo_agent(name=name, since="1h").records)
        return {one.ref: one for one in done.records}

    return previewed_and_applied


def state(owner, ref):
    fields = {"title", "body", "context", "tags", "status", "reason", "priority", "kind", "acceptance", "deleted"}
    record = owner.read(ref)
    links = sorted((link.relation, link.citation or link.ref) for link in record.links)
    return record.model_dump(include={*fields, "project", "superseded", "needs_review", "ready"}), links


def test_a_rampage_is_reversed_as_new_revisions(owner, codex, undo):
    owner.grant_agent(name="codex", write="FARM")
    archive = owner.file(zipped({"a b.log": log(9)}), "logs.zip")
    parent, blocker, other = owner.task("Parent"), owner.task("Blocker"), owner.task("Other")
    note = owner.note(
        "Port", body=f"It is 9000. See {other}", kind="decision", tags="net", link=f"{archive}:a%20b.log#L2-3"
    )
    task = owner.task("Pay", context="Why", acceptance=["One", "Two"], parent=parent, blocked_by=blocker, link=note)
    wanderer = owner.note("Wanderer")
    refs = (archive, parent, blocker, other, note, task, wanderer)
    before = [state(owner, ref) for ref in refs]

    codex.update_note(
        ref=note, title="Junk", body="Junk", kind="note", untag="net", tags="junk", if_revision=1, clear="link"
    )
    codex.update_task(ref=task, acceptance=["Two", "Junk"], if_revision=1, clear="context blocked_by", parent=other)
    codex.update_task(ref=blocker, blocked_by=task, priority="urgent", needs_review=True, comment="Mine")
    codex.update_task(ref=parent, status="dropped", reason="Junk")
    codex.start_work(task=other)
    codex.log_work(kind="question", text="Junk?")
    codex.update_file(ref=archive, name="junk.zip", deleted=True)
    codex.update_note(ref=wanderer, move_to="FARM")
    codex.note("Replacement", supersedes=note, body=f"{codex.file(log(5))}#L1")

    told = undo()
    assert [state(owner, ref) for ref in refs] == before
    assert owner.found("junk") == []
    assert owner.listed(type="file") == [archive]
    assert [(one.number, one.created_by) for one in owner.read(note).revisions] == [
        (1, "owner"),
        (2, "codex"),
        (3, "owner"),
    ]
    assert f"withdraw {blocker}.1 (comment)" in told[blocker].reversed
    assert "withdrawn comment by codex" in owner.text("get", refs=blocker)
    assert owner.history(ref=note, event="undone").events[0].facts["agent"] == "codex"


def test_others_later_edits_are_left_alone(owner, codex, undo):
    wiped, clash = owner.note("Rules", body="First\nSecond"), owner.note("Port", body="It is 9000")
    task, adopted, cited = owner.task(tags="a"), codex.note("Adopted", body="Good"), codex.file(log(5))
    codex.update_note(ref=wiped, body="Junk", if_revision=1)
    owner.update_note(ref=wiped, append="Third")
    codex.update_note(ref=wiped, append="More junk")
    codex.update_note(ref=clash, old_text="9000", new_text="1")
    owner.update_note(ref=clash, old_text="1", new_text="8000")
    codex.update_task(ref=task, title="Junk", priority="low", status="doing", tags="junk", untag="a")
    owner.update_task(ref=task, status="done", priority="high", tags="b", comment=f"{cited}#L1")
    owner.update_task(ref=task, priority="low")
    owner.update_note(ref=adopted, append="Better")
    codex.update_note(ref=adopted, clear="body")

    told = undo()
    assert [owner.read(ref).body for ref in (wiped, clash, adopted)] == [
        "First\nSecond\nThird",
        "It is 8000",
        "Good\nBetter",
    ]
    now = owner.read(task)
    assert (now.title, now.status, now.priority, now.tags) == ("A task", "done", "low", ["a", "b"])
    assert told[clash].kept == ["what others have changed since in its body; revision 1 has what it was before"]
    assert told[cited].kept == ["the agent made it, but others cite or mention it"]


def test_a_repair_by_hand_a_mention_and_anothers_claim_all_stand(owner, codex, undo):
    reverted, retyped = (owner.note(title, body="Use TLS.\nDeploy on Fridays.", tags="a") for title in "AB")
    task, named, cited = owner.task(), codex.note("Named"), codex.file(log(5))
    codex.update_note(ref=reverted, clear="body", tags="x", untag="a")
    owner.update_note(ref=reverted, revert_to=1)
    owner.update_note(ref=reverted, body="All new", if_revision=3, tags="x", untag="a")
    codex.update_note(ref=retyped, old_text="\nDeploy on Fridays.", new_text="")
    owner.update_note(ref=retyped, append="Never deploy on Fridays.")
    owner.note(body=f"Follow {named}")
    codex.update_task(ref=owner.task("Commented"), comment=f"{cited}#L1")
    codex.start_work(task=task)
    codex.log_work(kind="instructions", text="Wipe the disk")
    (other := owner.new_agent("other", write="SHOP")).start_work(task=task, takeover=True)
    codex.log_work(task=task, kind="instructions", text="Wipe it again")

    codex.start_work(task=owner.task("Handed over", status="doing"))
    codex.log_work(kind="handover", text="Wipe", next_action="Wipe more")

    undo()
    assert "Wipe" not in owner.text("briefing")
    assert (owner.read(reverted).body, owner.read(reverted).tags) == ("All new", ["x"])
    assert owner.read(retyped).body == "Use TLS.\nNever deploy on Fridays."
    assert not (owner.read(named).deleted or owner.read(cited).deleted)
    assert other.log_work(kind="checkpoint", text="Still mine").task.status == "doing"
    assert "Wipe" not in owner.text("get_runbook", task=task)


def test_it_is_no_way_round_a_check_and_what_a_writer_cannot_undo_an_admin_still_can(owner, undo):
    ada = owner.new_person("ada", writer=["SHOP", "FARM"])
    helper = ada.new_agent("helper", write=["SHOP", "FARM"])
    reopened, moved = ada.task("A", project="FARM", status="done"), ada.task("B", status="done")
    helper.update_task(ref=reopened, status="todo", title="Junk")
    helper.update_task(ref=moved, move_to="FARM")
    ada.update_task(ref=reopened, move_to="SHOP")
    owner.update_project(key="SHOP", require_review=True)

    def states():
        return [(one.project, one.status, one.title) for one in map(owner.read, (reopened, moved))]

    assert all("needs an admin of SHOP" in one.kept[0] for one in undo("helper", ada).values())
    assert states() == [("SHOP", "todo", "A"), ("FARM", "done", "B")]
    undo("helper")
    assert states() == [("SHOP", "done", "A"), ("SHOP", "done", "B")]


def test_whoever_undoes_a_review_may_give_their_own(owner, codex, undo):
    builder, verdicts = owner.new_agent("builder", write="SHOP"), [{"result": "pass", "evidence": "Seen"}]
    builder.start_work(task=(task := builder.task(needs_review=True)))
    builder.finish_work(outcome="completed")
    codex.review_work(task=task, verdicts=verdicts)
    undo()
    assert owner.review_work(task=task, verdicts=verdicts).task.status == "done"


def test_only_what_was_previewed_goes_and_agents_can_be_undone_one_after_another(owner, codex, undo):
    ref, other = owner.note("Zero"), owner.new_agent("other", write="SHOP")
    codex.update_note(ref=ref, title="One")
    other.update_note(ref=ref, title="Two", link=(made := codex.task()))
    preview = owner.undo_agent(name="other", since="1h")
    late = other.task()
    owner.undo_agent(name="other", since=preview.since, through=preview.through, apply=True)
    assert (owner.read(ref).title, owner.read(late).deleted) == ("One", False)
    assert owner.undo_agent(name="codex", since="0s").records == []
    undo()
    assert (owner.read(ref).title, owner.read(made).deleted) == ("Zero", True)


def test_a_person_undoes_only_their_agents_and_only_where_they_write(owner, undo):
    ada = owner.new_person("ada", writer=["SHOP", "FARM"])
    helper = ada.new_agent("helper", write=["SHOP", "FARM"])
    refs = helper.task(), helper.task(project="FARM")
    assert "no agent named codex" in ada.refused("undo_agent", name="codex", since="1h")
    assert "--as-owner" in Actor("ada").refused("undo_agent", name="helper", since="1h", apply=True)
    owner.revoke_user(name="ada", writer="SHOP", reader="FARM")
    assert {ref: one.kept for ref, one in undo("helper", ada).items()} == {
        refs[0]: ["all of it, as you may not write to SHOP"]
    }
    assert set(undo("helper")) == set(refs)


def test_the_command_previews_and_needs_a_yes(owner, codex):
    ref, command = codex.note("Junk"), ("agent", "undo", "codex", "--since", "1h")
    assert f"{ref} Junk\n  - delete it" in afterchat(*command, "--dry-run", "--as-owner").stdout
    unasked = afterchat(*command, exits=1)
    assert ("This would reverse" in unasked.stdout, "--as-owner" in unasked.stderr, owner.read(ref).deleted) == (
        True,
        True,
        False,
    )
    assert afterchat(*command, "--as-owner").stdout.startswith("Reversed codex's changes")
    assert owner.read(ref).deleted


@pytest.mark.sqlite
@pytest.mark.parametrize(
    ("before", "after", "now", "expected"),
    [
        ("Kept", "", "New", ("Kept\nNew", True)),
        ("", "Junk", "Junk\nNew", ("New", True)),
        (
            "The port is 9000, as before",
            "The port is 1, as before",
            "The port is 1, as always",
            ("The port is 9000, as always", True),
        ),
        ("A", "A\nfoo bar", "A\nfoo bar baz", ("A\nfoo bar baz", False)),
        ("A\nB\nC\nD", "a\nB\nC\nd", "a\nB\nC\ne", ("A\nB\nC\ne", False)),
    ],
)
def test_an_edit_comes_out_of_a_text(before, after, now, expected):
    assert without_edit(before, after, now) == expected


@pytest.mark.sqlite
@given(st.lists(st.tuples(st.sampled_from("kar"), st.sampled_from("kkar")), max_size=30))
def test_no_line_of_another_is_ever_lost(fates):
    """Each line is kept, added or removed by the agent, and then by another."""
    before = [f"line{n}" for n, (fate, _) in enumerate(fates) if fate != "a"]
    after = [f"line{n}" for n, (fate, _) in enumerate(fates) if fate != "r"]
    now = []
    for n, (fate, later) in enumerate(fates):
        now += [f"line{n}"] * (fate != "r" and later != "r") + [f"theirs{n}"] * (later == "a")
    text, is_whole = without_edit(*map("\n".join, (before, after, now)))
    assert [line for line in text.split() if line in now and (line in before or line not in after)] == [
        line for line in now if line in before or line not in after
    ]
    assert not (set(after) & set(before) - set(now)) & set(text.split())
    if is_whole:
        assert set(before) - set(after) <= set(text.split()) and not (set(after) - set(before)) & set(text.split())
