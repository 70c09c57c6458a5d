from afterchat.domain.field_merging import merge

BASE = {"title": "Pay", "status": "todo", "reason": "", "tags": ["a", "b"], "context": "one\ntwo\nthree"}


def test_takes_their_change_and_keeps_ours():
    outcome = merge(BASE, BASE | {"title": "Pay by card"}, BASE | {"status": "done"})
    assert outcome.merged == BASE | {"title": "Pay by card", "status": "done"}
    assert (outcome.taken, outcome.kept, outcome.clashes) == (["status"], ["title"], [])


def test_a_short_field_that_both_changed_stays_ours():
    outcome = merge(BASE, BASE | {"title": "Ours"}, BASE | {"title": "Theirs"})
    assert (outcome.merged["title"], outcome.taken, outcome.clashes) == ("Ours", [], ["title"])


def test_tags_merge_by_element():
    outcome = merge(BASE, BASE | {"tags": ["b", "z"]}, BASE | {"tags": ["a", "b", "c"]})
    assert (outcome.merged["tags"], outcome.clashes) == (["b", "c", "z"], [])


def test_a_long_text_has_both_versions_of_a_line_that_clashes():
    outcome = merge(BASE, BASE | {"context": "uno\ntwo\nthree"}, BASE | {"context": "eins\ntwo\ndrei"})
    assert (outcome.merged["context"], outcome.clashes) == ("uno\neins\ntwo\ndrei", ["context"])


def test_a_reason_goes_with_the_status_that_stands():
    outcome = merge(BASE, BASE | {"status": "done"}, BASE | {"status": "dropped", "reason": "No need"})
    assert (outcome.merged["status"], outcome.merged["reason"], outcome.clashes) == ("done", "", ["status"])


def test_without_a_base_every_difference_clashes():
    assert merge({}, BASE, BASE | {"title": "Other"}).clashes == ["title"]
