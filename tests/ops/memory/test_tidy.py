import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from django.db import connections

from afterchat import config
from afterchat.domain import limits
from afterchat.errors import Conflict
from afterchat.mcp.server import tool_list
from afterchat.store.models import Kept
from tests.support.copies import another_store
from tests.support.embeddings import real_model
from tests.support.processes import afterchat, afterchat_json, stdio_chat

PYTHONS = ("Minimum Python version is 3.9", "We support Python 3.10 and newer", "Require Python 3.11 or later")


@pytest.fixture
def pythons(codex):
    """Three decisions on one subject, the oldest first, among others."""
    refs = [codex.note(title, kind="decision", body=f"Reason {n}.") for n, title in zip("ABC", PYTHONS, strict=True)]
    for title in ("Minimum Node version is 20", "Format Python code with black"):
        codex.note(title, kind="decision")
    return refs


def listed(actor, **arguments):
    return [(one.kind, [note.ref for note in one.notes]) for one in actor.tidy(**arguments).findings]


def test_decisions_on_one_subject_are_one_finding_in_tidy_and_the_audit(codex, pythons):
    before = codex.kinds()
    assert listed(codex) == [("same_subject", pythons[::-1])]
    assert "On one subject: SHOP-N3, SHOP-N2, SHOP-N1" in codex.text("audit")
    assert "by keyword only" in codex.text("tidy")
    assert codex.kinds() == before


def test_a_duplicate_is_found_by_meaning_before_it_has_a_stored_vector(codex, endpoint, use_model):
    refs = [codex.note(title) for title in ("Purchase the automobile", "Buy the car")]
    codex.note("Buy the car?", kind="question")
    assert listed(codex) == [("duplicate", refs[::-1])]
    use_model("off")
    assert listed(codex) == []


def test_stored_vectors_are_used_and_that_of_an_edited_first_passage(owner, endpoint):
    rest = "\n" + "Unrelated filler. " * 50
    long = owner.note("Automobile", body="Something else " * 40 + rest)
    owner.update_note(ref=long, body="Purchase " * 60 + rest, if_revision=1)
    short = owner.note("Car", body="Buy " * 60)
    owner.reindex()
    endpoint.embedded.clear()
    assert listed(owner) == [("duplicate", [short, long])]
    assert endpoint.embedded == []


def test_an_endpoint_that_fails_leaves_the_words(codex, pythons, endpoint):
    endpoint.behave = lambda texts: (500, "{}")
    assert listed(codex) == [("same_subject", pythons[::-1])]


def test_replacing_settles_it_once_and_can_be_taken_back(codex, pythons):
    assert codex.settle(how="replace", notes=pythons[::-1]).changed
    assert [codex.read(ref).superseded_by for ref in pythons] == [[pythons[2]], [pythons[2]], []]
    assert listed(codex) == []
    assert not codex.settle(how="replace", notes=pythons[::-1]).changed
    codex.settle(how="reopen", notes=pythons)
    assert listed(codex) == [("same_subject", pythons[::-1])]


def test_a_merge_loses_nothing(codex):
    task, file = codex.task(), codex.file("One\nTwo")
    old = codex.note("No deployments on Fridays", body="Ёж 🙂", tags="ops", paths="deploy", link=[task, f"{file}#L2"])
    codex.update_note(ref=old, tier="pinned")
    new = codex.note("Never deploy on a Friday", body="Nobody is in.", tags="ci", paths="ci")
    for _ in range(2):
        codex.settle(how="merge", notes=[new, old])
    merged = codex.read(new)
    assert merged.body == f"Nobody is in.\n\nMerged from {old}: No deployments on Fridays\n\nЁж 🙂"
    assert (merged.tags, merged.code.paths, merged.tier) == (["ci", "ops"], ["ci", "deploy"], "pinned")
    assert codex.links(new) == [("supersedes", old), ("cites", file), ("related", task)]
    assert codex.read(old).body == "Ёж 🙂"
    assert "still has the text" in codex.text("settle", how="reopen", notes=[new, old])


def test_a_merge_that_would_be_too_long_writes_nothing(codex):
    refs = [codex.note(word, body=f"{word} " + " " * (limits.TEXT_BYTES // 2)) for word in ("One", "Two")]
    assert "too long" in codex.refused("settle", how="merge", notes=refs)


def test_what_is_kept_is_raised_again_only_once_it_is_rewritten(codex, pythons):
    touched = codex.read(pythons[0]).updated_at
    codex.settle(how="keep both", notes=pythons)
    assert codex.kinds()[-3:] == ["kept"] * 3
    assert codex.read(pythons[0]).updated_at == touched
    assert not codex.settle(how="keep", notes=pythons[::-1]).changed
    codex.update_note(ref=pythons[0], append="And more.", tags="python")
    assert listed(codex) == []
    codex.update_note(ref=pythons[0], old_text="Reason", new_text="Cause")
    assert listed(codex) == [("same_subject", pythons[::-1])]


def test_the_audit_does_not_count_kept_notes_as_near_duplicates(codex):
    twins = [codex.note(f"Carts are kept in PostgreSQL and never in Redis, {n}") for n in ("friends", "folks")]
    assert (codex.audit().near_duplicates, len(codex.audit().tidy.findings)) == ([], 1)
    codex.settle(how="keep", notes=twins)
    assert (codex.audit().near_duplicates, codex.audit().tidy.findings) == ([], [])


def test_a_further_decision_is_raised_although_the_others_were_kept(codex, pythons):
    codex.settle(how="keep", notes=pythons)
    new = codex.note("Python 3.12 is the minimum", kind="decision")
    assert listed(codex)[0][1][0] == new


def test_keeping_is_taken_back_by_hand_or_with_its_agent(owner, codex, pythons):
    other = owner.new_agent("other", write="SHOP")
    other.settle(how="keep", notes=pythons)
    owner.undo_agent(name="other", since="1h", apply=True)
    assert not Kept.objects.exists()

    codex.settle(how="keep", notes=pythons[:2])
    assert other.update_note(ref=pythons[1], clear="keep").changed == ["keep"]
    assert not Kept.objects.exists()
    owner.undo_agent(name="other", since="1h", apply=True)
    assert Kept.objects.count() == 1


def test_an_agents_merge_is_undone(owner, codex, pythons):
    owner.new_agent("other", write="SHOP").settle(how="merge", notes=pythons[::-1])
    owner.undo_agent(name="other", since="1h", apply=True)
    assert codex.read(pythons[2]).body == "Reason C."
    assert listed(codex) == [("same_subject", pythons[::-1])]


def test_a_purge_leaves_no_digest_of_a_kept_note(owner, pythons):
    owner.settle(how="keep", notes=pythons[:2])
    owner.purge(ref=pythons[1])
    assert not Kept.objects.exists()


def test_what_is_kept_stays_so_in_a_store_that_merges_an_export(owner, pythons, stores, tmp_path):
    owner.settle(how="keep", notes=pythons)
    afterchat("export", str(tmp_path / "copy"), "--project", "SHOP")
    with another_store(stores, tmp_path / "other"):
        afterchat("--as-owner", "import", str(tmp_path / "copy"))
        assert (owner.tidy().compared, listed(owner)) == (5, [])


def test_a_finding_that_was_settled_or_edited_meanwhile_is_refused(owner, codex, pythons):
    first, second, third = pythons
    codex.update_note(ref=first, append="More")
    assert "edited since" in owner.refused("settle", how="keep", notes=[first, second], if_revisions=[1, 1])
    codex.settle(how="replace", notes=[third, first])
    for how in ("replace", "merge", "keep"):
        assert f"replaced by {third}" in owner.refused("settle", how=how, notes=[second, first])


def test_of_two_who_settle_it_in_opposite_ways_at_once_one_wins(owner, codex, pythons):
    def merge(actor, notes):
        try:
            with suppress(Conflict):
                return actor.settle(how="merge", notes=notes)
        finally:
            connections.close_all()

    with ThreadPoolExecutor(2) as threads:
        results = list(threads.map(merge, (owner, codex), (pythons, pythons[::-1])))
    assert results.count(None) == 1
    assert [owner.read(ref).superseded for ref in pythons].count(False) == 1


def test_wrong_calls_say_what_to_do(codex, pythons):
    assert "two notes or more" in codex.refused("settle", how="merge", notes=[pythons[0], pythons[0]])
    assert "names no files" in codex.refused("settle", how="keep", notes=pythons[0])
    said = codex.refused("settle", how="replace", notes=[pythons[0], codex.task()])
    assert said.endswith("is a task, not a note. Name a note instead.")
    assert "itself" in codex.refused("update_note", ref=pythons[0], merge=pythons[0])


def test_rights_hold(owner, outsider, pythons):
    outsider.note(PYTHONS[0], kind="decision")
    assert (listed(outsider), outsider.tidy().compared) == ([], 1)
    assert len(listed(owner)) == 1
    reader = owner.new_agent("reader", read="SHOP")
    assert "Somebody who may write to SHOP" in reader.text("tidy")
    assert "may not write" in reader.refused("settle", how="keep", notes=pythons)


def test_it_says_what_it_left_out(codex, pythons, monkeypatch):
    for title in ("Never deploy on a Friday", "No deployments on Fridays"):
        codex.note(title)
    assert "And 1 more" in codex.text("tidy", limit=1)
    monkeypatch.setattr(limits, "TIDY_NOTES", 6)
    assert "6 of 7 notes were compared" in codex.text("tidy")
    assert listed(codex) == [("same_subject", pythons[::-1])]


def test_the_command_prints_the_step_that_settles_it(pythons):
    said = afterchat("--agent", "codex", "tidy").stdout
    step = next(line for line in said.splitlines() if "Keep all" in line).partition("afterchat ")[2]
    assert afterchat("--agent", "codex", *step.split()).stdout.startswith("Kept SHOP-N3")
    assert afterchat_json("tidy")["findings"] == []


@pytest.mark.anyio
async def test_a_model_sees_and_settles_it_with_the_tools_that_it_has(codex, pythons):
    async with stdio_chat("--agent", "codex") as chat:
        assert "update_note ref=SHOP-N3 keep=SHOP-N2,SHOP-N1" in await chat.list_items(type="tidy")
        assert "updated (keep)" in await chat.update_note(ref="SHOP-N3", keep="SHOP-N2,SHOP-N1")
        assert "Nothing to tidy" in await chat.list_items(type="tidy")


def test_each_argument_in_the_advice_is_one_that_the_tool_lists(codex, pythons):
    [tool] = [tool for tool in tool_list() if tool.name == "update_note"]
    advised = set(re.findall(r"update_note ref=\S+ (\w+)=", codex.text("tidy")))
    assert advised == {"supersedes", "merge", "keep"}
    assert advised <= tool.input_schema["properties"].keys()


@pytest.mark.parametrize("how", ["replace", "merge"])
def test_to_replace_a_note_does_not_make_the_one_that_stays_newer(codex, pythons, how):
    oldest, middle, newest = pythons
    codex.settle(how=how, notes=[oldest, middle])
    assert listed(codex) == [("same_subject", [newest, oldest])]
    assert f"Only {newest} holds" in codex.text("tidy")
    marks = {hit.ref: hit.newer.ref for hit in codex.search(query="Python").hits if hit.newer}
    assert marks == {oldest: newest}


@pytest.mark.parametrize("kind", ["finding", "decision"])
def test_what_the_hint_calls_similar_is_listed(codex, kind):
    for title in ("Ship with DHL", "Indent with tabs", "Prices include VAT", "Labels are ZPL", "Host in Prague"):
        codex.note(title, kind=kind)
    first = codex.note("Logs are kept for 90 days", kind=kind)
    second = codex.create_note(project="SHOP", title="Backups are kept for 90 days", kind=kind)
    assert [one.ref for one in second.similar] == [first]
    assert [refs for _, refs in listed(codex)] == [[second.ref, first]]


def test_the_default_model_finds_what_is_said_in_other_words(owner, use_model):
    use_model(real_model(config.DEFAULT_MODEL))
    decisions = {
        "Minimum Python version is 3.9": "The warehouse machines run Debian 11.",
        "We support Python 3.10 and newer": "We want match statements.",
        "Drop interpreters older than 3.12": "Python 3.12 is on all the warehouse machines now.",
    }
    first, second, third = (owner.note(title, kind="decision", body=body) for title, body in decisions.items())
    owner.note("Ship with DHL", kind="decision")
    titles = ("The mail provider allows 10 messages a second", "Email sending is rate limited to 10 per second")
    findings = [owner.note(title, kind="finding") for title in titles]
    owner.reindex()
    assert listed(owner) == [("same_subject", [third, second, first]), ("duplicate", findings[::-1])]
    hits = owner.search(query="minimum Python version").hits
    assert hits[0].ref == third
    assert {hit.ref: hit.newer.ref for hit in hits if hit.newer} == {first: third, second: third}


def test_replacing_a_note_names_the_open_tasks_that_rely_on_it(owner, codex, outsider):
    oldest = codex.note("Port 7000")
    early = codex.task("Early", link=oldest)
    old = codex.note("Port 8000", supersedes=oldest)
    linked, naming = codex.task("Linked", link=old), codex.task("Naming", context=f"As {old} says")
    codex.task("Done", link=old, status="done")
    owner.task("Elsewhere", project="FARM", link=old)
    narrow = owner.new_agent("narrow", write="SHOP", read="SHOP")
    said = narrow.text("create_note", project="SHOP", title="Port 9000", supersedes=old)
    assert f"Open tasks that rely on {old}: {early} (todo), {linked} (todo), {naming} (todo). Check" in said


@pytest.mark.parametrize("is_first", [True, False])
def test_no_note_is_twice_in_a_briefing(owner, codex, is_first):
    question = codex.note("Which port?", kind="question")
    codex.briefing(project="SHOP", peek=is_first)
    refs = [
        owner.note("Pinned", kind="rule", tier="pinned"),
        owner.note("A rule", kind="rule", body="Its reason"),
        owner.note("A decision", kind="decision"),
        owner.note("Open?", kind="question"),
        owner.note("Port 80", kind="rule", supersedes=question),
    ]
    said = codex.text("briefing", project="SHOP")
    starts = [line.split()[0] for line in said.splitlines() if line]
    assert [starts.count(ref) for ref in refs] == [1] * len(refs)
    assert "Pinned (created by owner)" in said
    assert "> Its reason" in said


def test_a_keep_names_no_note_that_the_reader_may_not_read(owner, outsider):
    ours, hidden = outsider.note("Ours"), owner.note("Hidden")
    owner.settle(how="keep", notes=[ours, hidden])
    assert "SHOP" not in outsider.history().model_dump_json()
    assert outsider.update_note(ref=ours, clear="keep").outcome == "unchanged"
