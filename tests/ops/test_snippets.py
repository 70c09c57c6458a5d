from afterchat import render

USUAL = "The weekly meeting was short. Anna showed the new chart. Lunch came late again. The printer is out of paper. "


def test_the_snippet_begins_with_the_sentence_that_matched(codex):
    sentence = (
        "After three weeks of looking in all the wrong places, e.g. the attic, we now know for certain\n"
        "that what wakes the neighbours every night is the old boiler."
    )
    codex.note(
        "A diary of the boiler and of much else that happened in the house " * 2,
        body=f"{USUAL * 7}\n" * 3 + f"{USUAL}{sentence} {USUAL * 20}",
    )
    found = codex.search(query="boilers neighbour")
    [hit] = found.hits
    assert hit.match == " ".join(sentence.split())
    assert hit.snippet.startswith(f"…{hit.match}")
    assert hit.match in render.text(found)
    assert codex.search(query="diary").hits[0].match == hit.title
    assert codex.search(query="EIGHBOUR", exact=True).hits[0].match == "eighbour"


def test_words_in_one_sentence_are_shown_before_the_same_words_scattered(codex):
    scattered = "The boiler is old. A tap leaks. The boiler is red. The roof leaks. "
    codex.note("Diary", body=f"{scattered}{USUAL * 20}Now the boiler leaks. {USUAL * 20}")
    assert codex.search(query="boiler leaks").hits[0].match == "Now the boiler leaks."


def test_a_match_by_meaning_shows_its_sentence_or_still_answers(codex, endpoint):
    codex.note("Diary", body=f"{USUAL * 2}Buy car, buy car! Then home.")
    assert codex.search(query="купить automobile").hits[0].match == "Buy car, buy car!"
    endpoint.behave = lambda texts: (200, "nonsense") if "Then home." in texts else None
    found = codex.search(query="купить automobile")
    assert (found.hits[0].match, found.by_meaning) == (None, True)
