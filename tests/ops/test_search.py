from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from afterchat.search import bm25
from afterchat.store.models import Record
from afterchat.text.controls import UNSTORABLE


def test_a_word_only_in_a_closed_tasks_comment_is_found_with_its_entry(codex):
    ref = codex.task()
    codex.update_task(ref=ref, status="done", comment="The culprit was a flamingo.")
    [hit] = codex.search(query="flamingo").hits
    assert (hit.ref, hit.status, hit.entry, hit.snippet) == (ref, "done", "SHOP-1.1", "The culprit was a flamingo.")


def test_every_field_is_searched(codex):
    ref = codex.task("alpha", context="bravo", direction="charlie", acceptance="delta", tags="echo")
    codex.update_task(ref=ref, status="dropped", reason="foxtrot")
    for word in ("alpha", "bravo", "charlie", "delta", "echo", "foxtrot"):
        assert codex.found(word) == [ref]


def test_it_is_current_the_moment_a_write_returns(codex):
    ref = codex.note("Heron", body="walrus")
    codex.update_note(ref=ref, title="Stork", old_text="walrus", new_text="otter")
    assert [codex.found(word) for word in ("heron", "walrus", "stork", "otter")] == [[], [], [ref], [ref]]


@pytest.mark.parametrize(
    ("query", "expected"),
    [("can't", 1), ("src/app.py", 2), ("C++", 3), ("a AND (", 4), ('"', None), ("*", None), ("NEAR(x, -y:^z)", None)],
)
def test_punctuation_is_never_a_syntax_error(codex, query, expected):
    for title in ("We can't deploy", "Look in src/app.py", "Written in C++", "A and b", "The app has a py src in C"):
        codex.note(title)
    assert codex.found(query)[:1] == ([f"SHOP-N{expected}"] if expected else [])


@given(st.text(max_size=30).filter(lambda text: text.strip() and not UNSTORABLE.search(text)))
def test_any_text_can_be_stored_and_searched_for(codex, text):
    from afterchat.search.analysis import words

    ref = codex.note("x", body=text)
    assert ref in codex.found(text, limit=100) or not words(text)


@pytest.mark.parametrize(
    ("stored", "query"),
    [
        ("Отложили миграцию", "МИГРАЦИЯ"),
        ("明天迁移数据库", "迁移"),
        ("我们买了书", "书"),
        ("Ёж, Řím 🙂", "еж rim"),
        ("Přesunuli jsme objednávky do fronty", "objednavka"),
        ("Wir haben die Rechnungen nicht geprüft", "Rechnung"),
        ("The migrations were postponed", "postponing migration"),
        ("Call getUserName here", "user"),
        ("See stg_offer", "offers"),
        ("हमने किताबें खरीदीं", "किताब"),
    ],
)
def test_a_word_is_found_in_another_form(codex, stored, query):
    codex.note("Unrelated")
    assert [codex.note(stored)] == codex.found(query)


def test_filters_apply_before_the_best_are_chosen(codex):
    codex.import_batch(
        project="SHOP",
        source="tests",
        records=[{"id": f"old{n}", "line": n, "title": "Cache cache", "text": "cache " * 5} for n in range(200)],
    )
    Record.objects.update(updated_at=timezone.now() - timedelta(days=30))
    recent = codex.note("Lunch", body="A long story that names the cache once. " + "More words. " * 40, tags="food")
    for only in ({"since": "a week"}, {"tags": "food"}, {"types": "note"}):
        assert codex.found("cache", **only) == [recent]
    result = codex.search(query="cache", limit="3")
    assert (len(result.hits), result.more) == (3, True)


def test_types_and_status_filter(codex):
    task, done = codex.task("Kiwi"), codex.task("Kiwi too", status="done")
    note, decision = codex.note("Kiwi"), codex.note("Kiwi too", kind="decision")
    assert set(codex.found("kiwi", types="notes")) == {note, decision}
    assert set(codex.found("kiwi", types=["decision", "task"], status="open")) == {task, decision}
    assert codex.found("kiwi", status="done") == [done]


def test_one_long_record_does_not_crowd_out_the_others(codex):
    long = codex.note(
        "Long",
        body="The pelican, the pelican and the pelican.\n" * 3 + "".join(f"pelican {n}\n" for n in range(12_000)),
    )
    short = codex.note("Short", body="One pelican among other words. " + "Filler. " * 50)
    assert codex.found("pelican") == [long, short]


def test_a_ref_or_a_phrase_finds_exactly_that(codex):
    task = codex.task("Shop 1 opens: the red big fox")
    mention = codex.note("The big red fox", body=f"About {task}")
    assert codex.found(task.lower()) == [task, mention]
    assert codex.found('"big red fox"') == [mention]
    assert codex.search(query='"fox red big"').notices[0] == "Nothing has that exact phrase."


def test_the_snippet_is_the_passage_that_matched(codex):
    codex.note(body="Nothing here. " * 500 + "The boiler leaks in winter. " + "Nor here. " * 500)
    [hit] = codex.search(query="leaking boilers").hits
    assert "The boiler leaks in winter." in hit.snippet
    assert len(hit.snippet) < 200


def test_the_end_of_a_chain_of_replacements_leads(codex):
    first = codex.note("Use Redis")
    third = codex.note("Use files", supersedes=codex.note("Use SQL", supersedes=first))
    assert codex.found("redis") == [third, first]
    assert codex.found(first)[0] == first


def test_no_word_is_lost_where_a_text_without_spaces_is_cut(codex):
    hosts = [f"host{number:05}x" for number in range(150)]
    ref = codex.note(body=",".join(hosts))
    assert all(codex.found(host) == [ref] for host in hosts)


def test_it_filters_by_as_many_tags_as_a_record_can_have(codex):
    tags = [f"t{number}" for number in range(100)]
    full, _ = codex.note("Kiwi", tags=tags), codex.note("Kiwi", tags=tags[1:])
    assert codex.found("kiwi", tags=tags) == [full]


def test_a_phrase_is_found_across_a_cut_between_passages(codex):
    ref = codex.note(body="".join(f"alpha{n} ends a line and\nbeta{n} starts the next. " for n in range(60)))
    for n in range(60):
        result = codex.search(query=f'"a line and beta{n}"')
        assert (result.hits[0].ref, result.notices) == (ref, [])


def test_leaving_the_commonest_words_out_of_the_candidates_changes_no_result(codex, monkeypatch):
    records = [
        {
            "id": f"x{n}",
            "line": n,
            "title": "x",
            "text": "common " * (n % 4) + "rare " * (n % 3 == 0) + "filler " * (n % 7),
        }
        for n in range(400)
    ]
    for start in (0, 200):
        codex.import_batch(project="SHOP", source="x", records=records[start : start + 200])
    only_common = codex.note("common")
    exact = codex.found("rare common")
    monkeypatch.setattr(bm25, "_FEW", 10)
    assert codex.found("rare common") == exact
    assert codex.found("rare common", types="note") == [only_common]


def test_refs_come_first_wherever_they_stand_and_a_missing_one_is_named(codex):
    one, two = codex.task("Alpha"), codex.task("Beta", context="Context")
    codex.update_task(ref=two, comment="A remark")
    other = codex.note("Why it was dropped", body="We closed the shop 1 day early, in utf-8.")
    assert codex.found(f"why was {one} dropped?") == [one, other]
    assert (codex.found(f"{two}, {one}"), codex.found(one), codex.found("utf-8")) == ([two, one], [one], [other])
    assert codex.search(query=f"{two}.1").hits[0].snippet == "A remark"
    missing = codex.search(query="SHOP-99")
    assert (missing.hits, missing.notices) == ([], ["There is no task SHOP-99."])


@pytest.mark.parametrize("phrase", ["run dog", "delete backups", "decided"])
def test_only_what_was_written_makes_a_phrase(codex, phrase):
    codex.note("Never delete", body="Backups of running dogs", kind="decision")
    assert "Nothing has that exact phrase." in codex.search(query=f'"{phrase}"').notices


@pytest.mark.parametrize("literal", [".env", "--force", "__init__"])
def test_a_literal_leads_however_many_have_its_bare_word(codex, literal):
    records = [{"id": n, "line": n, "title": "env force init"} for n in range(130)]
    codex.import_batch(project="SHOP", source="x", records=records)
    ref = codex.note("Setup", body=f"Among a good many other things, mind {literal} here.")
    assert codex.found(literal)[0] == ref


def test_an_answer_does_not_tell_which_words_other_projects_have(owner, outsider):
    for number in range(8):
        owner.note(f"zorblax {number}")
    outsider.note("alpha")
    known, unknown = (outsider.search(query=f"alpha {word} beta") for word in ("zorblax", "qwertyx"))
    assert known.model_dump(exclude={"query"}) == unknown.model_dump(exclude={"query"})


def test_the_start_of_a_word_finds_it_only_when_that_is_asked_for(codex):
    ref = codex.note("Отложили миграцию", body="The theme stays")
    assert codex.found("мигр") == []
    assert [codex.found(query, partial=True) for query in ("мигр", "stays the", "zz", "'*")] == [[ref], [ref], [], []]
