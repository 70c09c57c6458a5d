import pytest

from tests.support.cast import Actor


@pytest.mark.parametrize("policy", [{"verify": "true"}, {"require_proof": True}, {"require_review": True}])
def test_an_agent_cannot_go_round_a_projects_checks_and_a_person_can_with_a_reason(owner, policy):
    owner.update_project(key="SHOP", **policy)
    agent = owner.new_agent("both", write="SHOP FARM")
    ref, closed = agent.task(), agent.task(project="FARM", status="done")
    assert "start_work and then finish_work" in agent.refused("update_task", ref=ref, status="done", reason="Trust me")
    assert "Only a person" in agent.refused("create_task", project="SHOP", title="B", status="done")
    assert "only a person may move" in agent.refused("update_task", ref=ref, move_to="FARM")
    assert "only a person may move" in agent.refused("update_task", ref=closed, move_to="SHOP")
    assert "only a person may move" in agent.refused(
        "update_task", ref=agent.task("C", project="FARM"), status="done", move_to="SHOP"
    )
    if "require_review" not in policy:
        assert "Only a person" in agent.refused("update_task", ref=ref, status="review")
    assert "giving a reason" in owner.refused("update_task", ref=ref, status="done")
    assert "--as-owner" in Actor("owner").refused("update_task", ref=ref, status="done", reason="Seen by hand")
    owner.update_task(ref=ref, status="done", reason="Seen by hand")
    assert owner.kinds(ref=ref)[-2:] == ["task_updated", "check_overridden"]
    assert "Seen by hand" in owner.text("history", summary=True)


def test_only_a_person_sets_checks_and_lifting_one_takes_their_word(owner, codex):
    assert "Only a person" in codex.refused("update_project", key="SHOP", verify="true")
    (unasked := Actor("owner")).update_project(key="SHOP", require_review=True)
    owner.update_project(key="SHOP", verify="make test")
    for change in ({"verify": "true"}, {"clear": "verify"}, {"require_review": False}):
        assert "--as-owner" in unasked.refused("update_project", key="SHOP", **change)
    assert owner.update_project(key="SHOP", clear="verify").policy.verify is None


def test_a_task_may_ask_for_review_and_only_a_person_spares_it(owner, codex):
    ref = codex.task(needs_review=True, acceptance="Loud")
    assert "needs a review" in codex.refused("update_task", ref=ref, status="done")
    assert "Only a person" in codex.refused("update_task", ref=ref, needs_review=False)
    codex.update_task(ref=ref, status="review")
    assert "only a person may remove" in codex.refused("update_task", ref=ref, clear="acceptance")
    owner.update_task(ref=ref, needs_review=False)
    assert codex.update_task(ref=ref, status="done").status == "done"
