"""What a finish leaves behind is found only by those who ask for it."""

import pytest

from tests.support.work import InCheckout


@pytest.fixture
def finished(owner, codex, shop):
    owner.update_project(key="SHOP", verify="echo three flamingos passed")
    worker = InCheckout(codex, shop)
    task = worker.worked("Count the flamingos")
    worker.finish_work(outcome="completed", summary="Counted with a telescope")
    return task


def test_a_verify_log_takes_no_place_unless_it_is_asked_for(owner, finished):
    assert owner.found("flamingos") == owner.found(finished) == [finished]
    for asked in ({"tags": "verify"}, {"types": "file"}):
        assert [hit.ref for hit in owner.search(query="flamingos", **asked).hits] == ["SHOP-F1"]
    for query in ('"three flamingos passed"', "flamingos verify log", "SHOP-F1"):
        assert "SHOP-F1" in owner.found(query)


def test_a_finish_is_found_by_its_summary_and_not_by_its_checks(owner, finished):
    [hit] = owner.search(query="telescope").hits
    assert (hit.ref, "[pass]" in hit.snippet) == (finished, False)
    assert owner.search(query="pass echo", types="task").hits == []
    assert owner.search(query="[pass]", exact=True).hits[0].ref == finished
