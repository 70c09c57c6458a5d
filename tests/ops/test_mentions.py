import pytest

from afterchat.domain import names


def told(actor, **arguments):
    return [one.ref for one in actor.briefing(**{"project": "all", **arguments}).mentions]


@pytest.mark.sqlite
def test_only_a_name_in_prose_is_a_mention():
    assert names.mentioned("@Codex, ask (@ada.b) or **@bob**. Thanks @eve.") == {"codex", "ada.b", "bob", "eve"}
    assert names.mentioned("```\n@inside\n```\n@after `@span` ``a ` @span``") == {"after"}
    assert names.mentioned("Try:\n\n    @cache\n    @wraps\n\n- a\n\n    - @ada") == {"ada"}
    for text in ("ada@codex.com", "https://x.org/@codex", "@types/node", "~~~py\n@codex", "@ada@example.org"):
        assert not names.mentioned(text), text


def test_a_mention_reaches_the_briefing_once(owner):
    claude = owner.new_agent("claude", write="SHOP")
    reader = owner.new_agent("codex-shop", write="SHOP")
    ref = owner.task()
    claude.start_work(task=ref)
    owner.update_task(ref=ref, comment="@codex please look at the rounding")
    claude.log_work(kind="checkpoint", text="Half done, @codex-shop")
    asked = claude.log_work(kind="question", text="Which mode, @codex?").ref
    claude.log_work(kind="handover", text="Half", next_action="@codex goes on")
    noted = owner.note("Is it so, @codex?", kind="question")
    owner.update_task(ref=ref, comment="Not `@codex`, and not @codexy")
    reader.update_task(ref=ref, comment="A note to @codex itself")
    assert told(reader, peek=True) == [noted, f"{ref}.3", asked, f"{ref}.2", f"{ref}.1"]
    assert not told(claude)
    text = reader.text("briefing", project="all")
    assert f"{ref}.1 [comment] by owner" in text and "> @codex please look at the rounding" in text
    assert not told(reader)


def test_a_mention_in_a_long_text_shows_its_own_words(owner, codex):
    owner.update_task(ref=owner.task(), comment="Words. " * 500 + "@codex check this")
    assert codex.briefing(project="SHOP").mentions[0].text == "…@codex check this"


def test_what_is_hidden_or_taken_back_is_not_told(owner, codex):
    reader = owner.new_agent("gemini", read="SHOP")
    hidden, deleted, ref = owner.task(project="FARM"), owner.task("Gone"), owner.task()
    for one in (hidden, deleted, ref):
        owner.update_task(ref=one, comment="@gemini look")
    codex.update_task(ref=ref, comment="@gemini look")
    assert len(told(reader, peek=True)) == 3
    owner.update_task(ref=deleted, deleted=True)
    owner.purge(ref=f"{ref}.1")
    owner.undo_agent(name="codex", since="1h", apply=True)
    assert not told(reader)


def test_a_person_finds_it_on_today_until_it_is_seen(owner, codex):
    codex.update_task(ref=(ref := owner.task()), comment="@owner is this right?")
    news = owner.catch_up()
    assert [(one.ref, one.by) for one in news.mentions] == [(f"{ref}.1", "codex")]
    owner.catch_up(seen_through=news.through)
    assert not owner.catch_up().mentions
