import pytest

from afterchat import config
from tests.support.embeddings import real_model


@pytest.fixture
def old(codex):
    return codex.note("Minimum Python version is 3.9", kind="decision", body="The oldest Debian has it.")


@pytest.fixture
def new(codex, old):
    codex.note("We support Python 3.10 and newer", kind="decision")
    return codex.note("Require Python 3.11 or later", kind="decision")


def test_an_outdated_hit_names_the_newest_decision_and_stands_behind_it(codex, old, new):
    hits = codex.search(query="minimum Python version").hits
    assert [(hit.ref, hit.newer and hit.newer.ref) for hit in hits] == [(new, None), (old, new), ("SHOP-N2", new)]
    assert f"compare with the newer decision {new}" in codex.text("search", query="minimum Python version")


def test_the_newer_one_is_brought_in_unless_certain_records_were_asked_for(codex, old, new):
    assert codex.found("Debian") == [new, old]
    assert codex.found(old) == codex.found('"oldest Debian"') == [old]
    codex.update_note(ref=old, tags="os")
    [hit] = codex.search(query="Debian", tags="os").hits
    assert hit.newer.ref == new


def test_nothing_is_said_of_a_pair_that_was_kept(codex, old, new):
    codex.settle(how="keep", notes=[old, "SHOP-N2", new])
    hits = codex.search(query="minimum Python version").hits
    assert hits[0].ref == old
    assert not any(hit.newer for hit in hits)


def test_only_a_live_decision_of_the_same_project_counts(owner, codex, old):
    owner.note("Require Python 3.11", kind="decision", project="FARM")
    codex.note("Require Python 3.12", kind="hypothesis")
    codex.update_note(ref=codex.note("Require Python 3.13", kind="decision"), deleted=True)
    assert not any(hit.newer for hit in owner.search(query="Python").hits)


def test_it_goes_by_stored_vectors_and_embeds_only_the_query(owner, endpoint):
    old, new = (owner.note(title, kind="decision") for title in ("Purchase the automobile", "Buy the car"))
    owner.reindex()
    endpoint.embedded.clear()
    assert owner.found("purchase automobile") == [new, old]
    assert len(endpoint.embedded) == 1


def test_a_mark_follows_an_edit_of_the_other_decision(codex, old):
    other = codex.note("Carts expire at midnight", kind="decision")
    assert codex.found("Debian") == [old]
    codex.update_note(ref=other, title="Require Python 3.11 or later")
    assert codex.found("Debian") == [other, old]
    codex.update_note(ref=other, deleted=True)
    assert codex.found("Debian") == [old]


def test_a_vector_that_is_stored_after_a_search_counts_in_the_next(owner, endpoint):
    old = owner.note("Purchase the automobile", kind="decision")
    owner.reindex()
    new = owner.note("Buy the car", kind="decision")
    owner.found(old)
    owner.reindex()
    assert owner.search(query=old).hits[0].newer.ref == new


def test_a_decision_that_only_a_third_joins_to_a_newer_one_is_not_marked(codex):
    titles = ("Carts expire nightly, invoices print weekly", "Carts expire nightly", "Invoices print weekly")
    _, middle, _ = (codex.note(title, kind="decision") for title in titles)
    [finding] = codex.tidy().findings
    assert len(finding.notes) == 3
    assert codex.search(query=middle).hits[0].newer is None


def test_a_decision_that_builds_on_a_choice_does_not_mark_it(codex):
    choice = codex.note("Use PostgreSQL", kind="decision")
    codex.note("Vacuum PostgreSQL", kind="decision")
    assert len(codex.tidy().findings) == 1
    assert codex.found(choice) == [choice]
    assert codex.search(query=choice).hits[0].newer is None


@pytest.mark.parametrize("step", [1, -1])
def test_in_a_small_project_only_a_reversed_decision_is_marked(owner, use_model, step):
    use_model(real_model(config.DEFAULT_MODEL))
    unrelated = [
        ("No runtime dependencies", "The tool must install anywhere with nothing but Python and its standard library."),
        ("Minimum Python version is 3.9", "Debian 11 ships Python 3.9, and many of our users run it."),
    ]
    reversals = [
        ("Orders are kept in SQLite", "One file is easy to back up."),
        ("Move to PostgreSQL", "SQLite locks up when two pickers save orders at once."),
        ("Jobs are scheduled by cron", "There are only three of them."),
        ("Schedule the jobs with Airflow", "Cron cannot express dependencies between jobs."),
    ]
    refs = [owner.note(title, kind="decision", body=body) for title, body in unrelated[::step] + reversals]
    owner.reindex()
    hits = owner.search(query=" ".join(refs)).hits
    assert len(hits) == len(refs)
    assert {hit.ref: hit.newer.ref for hit in hits if hit.newer} == {refs[2]: refs[3], refs[4]: refs[5]}
