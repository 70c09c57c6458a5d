import numpy as np
import pytest

from afterchat.search import comparison, subject_groups, subjects
from afterchat.search.subjects import Note
from bench import tidy


def likeness(one, other):
    found = subjects.likeness(Note(1, one, "", decides=True), Note(2, other, "", decides=True))
    return found and found[0]


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("Minimum Python version is 3.9", "Raise the Python floor to 3.11 for tomllib and new syntax", "same_subject"),
        ("ADR-7: Sessions live in Redis", "ADR-12: Sessions live in PostgreSQL because it is there", "same_subject"),
        ("Deploy the shop on Fridays", "Never deploy the shop on Fridays", "same_subject"),
        ("Сессии хранятся в Redis", "Сессии хранятся в PostgreSQL", "same_subject"),
        ("Never deploy on a Friday", "No deployments on Fridays", "duplicate"),
        ("Minimum Python version is 3.9", "Minimum Node version is 20.1", None),
        ("Logs are kept for 90 days", "Backups are kept for 90 days", None),
        ("Use 3", "Use 4", None),
        ("🙂", "!", None),
    ],
)
def test_titles_are_judged_by_words_alone(one, other, expected):
    assert likeness(one, other) == expected


def paired(texts, closeness, among_all=0.0):
    """Pair decisions of which the first two are this close in meaning, and any other two are `among_all`."""
    cosines = np.full((len(texts), len(texts)), among_all)
    cosines[0, 1] = cosines[1, 0] = closeness
    np.fill_diagonal(cosines, 1)
    vectors = np.linalg.cholesky(cosines)
    notes = [Note(n, *text, decides=True, vector=vectors[n], is_from_modernbert=True) for n, text in enumerate(texts)]
    return [pair[:2] for pair in subject_groups.pairs(notes)]


def test_a_decision_whose_reason_names_another_needs_less_closeness():
    assert paired([("Ship with DHL", ""), ("UPS is our carrier", "DHL raised its prices.")], 0.45) == [(0, 1)]
    assert paired([("Ship with DHL", ""), ("UPS is our carrier", "")], 0.45) == []
    assert paired([("Ship with DHL", ""), ("UPS is our carrier", "")], 0.55) == [(0, 1)]


def test_closeness_counts_only_where_it_stands_out():
    texts = [("Ship with DHL", ""), ("UPS is our carrier", ""), *((f"Topic{n}", "") for n in range(12))]
    assert paired(texts, 0.55, among_all=0.1) == [(0, 1)]
    assert paired(texts, 0.55, among_all=0.45) == []


def test_notes_from_one_template_are_not_on_one_subject():
    notes = [Note(n, f"Shard {n} is served by host {n + 100}", "", decides=True) for n in range(40)]
    assert subject_groups.pairs(notes) == []
    assert subject_groups.pairs(notes[:3])


def test_a_group_has_a_limit_and_no_note_is_in_two():
    notes = [Note(n, "Carts expire at midnight", "", decides=False) for n in range(25)]
    groups = subject_groups.groups(subject_groups.pairs(notes), 10)
    ids = [one for group in groups for one in group.ids]
    assert max(len(group.ids) for group in groups) == 10
    assert len(ids) == len(set(ids))


def test_the_pairs_that_are_judged_grow_as_the_notes_do(monkeypatch):
    judged = []
    monkeypatch.setattr(subjects, "likeness", lambda one, other: judged.append(one))
    subject_groups.pairs([Note(n, f"Cart rule w{n % 50} w{n}", "", decides=True) for n in range(400)])
    assert len(judged) <= 400 * 2 * comparison.TRIED


def test_words_alone_raise_few_false_alarms_among_the_tuning_decisions():
    half = tidy.labelled("tidy.txt")["tuning"]
    found = {pair[:2] for pair in subject_groups.pairs(half.notes)}
    assert len(found - half.on_one_subject) <= 1
    assert len(found) >= len(half.on_one_subject) / 2
