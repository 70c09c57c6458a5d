"""What a command with no agent's name, no terminal and no --as-owner may do."""

import pytest

from afterchat.errors import NeedsConsent
from tests.support.cast import Actor
from tests.support.processes import repository
from tests.support.work import InCheckout, commit
from tests.support.workspaces import IMAGE, hosting

PASSES = [{"criterion": 1, "result": "pass", "evidence": "I looked"}]


@pytest.fixture
def script(owner):
    return Actor("owner")


@pytest.fixture
def shop(owner, tmp_path):
    folder = repository(tmp_path / "shop")
    InCheckout(owner, folder).bind_project(key="SHOP")
    return folder


def takes_consent(script, owner, operation, **arguments):
    assert "do not add that flag yourself: ask your person" in script.refused(operation, **arguments)
    return owner.call(operation, arguments)


def in_review(owner, codex):
    owner.update_project(key="SHOP", require_review=True)
    ref = codex.task(acceptance=["It works"])
    codex.start_work(task=ref)
    codex.finish_work(task=ref, outcome="completed", summary="Done")
    return ref


def test_ordinary_work_takes_none(script, owner):
    rule = owner.note(tier="pinned")
    task, note = script.task(acceptance=["One"]), script.note("Another", link=rule)
    script.update_task(ref=task, acceptance=["Other"], if_revision=1, comment="Changed")
    script.update_note(ref=note, append="More", tier="archive")
    script.update_note(ref=rule, link=task)
    script.update_project(key="SHOP", require_proof=True, description="A shop")
    assert script.update_task(ref=task, move_to="SHOP").ref == task


def test_a_review(script, owner, codex):
    ref = in_review(owner, codex)
    assert takes_consent(script, owner, "review_work", task=ref, verdicts=PASSES).task.status == "done"


def test_settling_a_reviews_question(script, owner, codex):
    ref = in_review(owner, codex)
    owner.new_agent("judge", write="SHOP").review_work(task=ref, verdicts=[PASSES[0] | {"result": "unobserved"}])
    takes_consent(script, owner, "log_work", task=ref, kind="answer", text="It does")


def test_changing_criteria_after_a_review(script, owner, codex):
    ref = in_review(owner, codex)
    takes_consent(script, owner, "update_task", ref=ref, clear=["acceptance"])


def test_closing_or_moving_a_task_past_its_checks(script, owner):
    owner.update_project(key="SHOP", verify="false")
    takes_consent(script, owner, "update_task", ref=owner.task(), status="done", reason="Trust me")
    takes_consent(script, owner, "update_task", ref=owner.task("Open"), move_to="FARM")
    takes_consent(script, owner, "update_task", ref=owner.task("Shut", project="FARM", status="done"), move_to="SHOP")


def test_choosing_a_projects_first_verify_command(script, owner):
    takes_consent(script, owner, "update_project", key="SHOP", verify="true")


def test_taking_a_repository_from_its_project(script, owner, shop):
    takes_consent(InCheckout(script, shop), InCheckout(owner, shop), "bind_project", key="FARM", rebind=True)


def test_a_verify_command_of_ones_own_is_refused_before_it_runs(script, owner, shop, tmp_path):
    command = f"touch {tmp_path / 'ran'}"
    unasked, asked = (InCheckout(who, shop, more_verify=[command]) for who in (script, owner))
    ref = unasked.started()
    commit(shop, "work")
    finish = {"task": ref, "outcome": "completed", "summary": "Done"}
    with pytest.raises(NeedsConsent):
        unasked.finish_work(**finish)
    assert not (tmp_path / "ran").exists()
    assert asked.finish_work(**finish).task.run.proof == "verified"


def test_pinning(script, owner):
    takes_consent(script, owner, "create_note", project="SHOP", title="Use tabs", tier="pinned")
    takes_consent(script, owner, "update_note", ref=owner.note(), tier="pinned")


def test_changing_a_pinned_note(script, owner):
    ref = owner.note(tier="pinned")
    for change in (
        {"append": "Or not"},
        {"title": "Other"},
        {"deleted": True},
        {"deleted": False},
        {"move_to": "FARM"},
    ):
        takes_consent(script, owner, "update_note", ref=ref, **change)
    takes_consent(script, owner, "update_note", ref=ref, tier="desk")


def test_superseding_a_pinned_note(script, owner):
    takes_consent(script, owner, "create_note", project="SHOP", title="No", supersedes=owner.note(tier="pinned"))


def test_writing_to_global(script, owner):
    ref = takes_consent(script, owner, "create_note", project="GLOBAL", title="Use tabs", kind="rule").ref
    takes_consent(script, owner, "update_note", ref=ref, append="Or not")
    takes_consent(script, owner, "update_note", ref=ref, move_to="SHOP")
    takes_consent(script, owner, "update_note", ref=owner.note(), move_to="GLOBAL")


def test_an_agent_needs_only_its_grant(owner):
    scribe = owner.new_agent("scribe", write=["SHOP", "GLOBAL"])
    assert scribe.read(scribe.note(project="GLOBAL", tier="pinned")).tier == "pinned"


def test_using_a_persons_credentials(script, owner):
    owner.configure_workspaces(native=True, image=IMAGE)
    owner.add_credential(name="deploy", env="DEPLOY", secret="not for models")
    with hosting():
        asked = {"project": "SHOP", "executor": "native"}
        ref = takes_consent(script, owner, "create_workspace", credentials=["deploy"], **asked).ref
        takes_consent(script, owner, "exec", workspace=ref, command="true")
        takes_consent(script, owner, "write_workspace_file", workspace=ref, path="a", content="b")
        plain = script.create_workspace(**asked).ref
        assert script.exec(workspace=plain, command="true").exit_code == 0
