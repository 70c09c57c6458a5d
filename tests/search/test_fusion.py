import pytest

from afterchat.search.fusion import Candidate, gated

pytestmark = pytest.mark.sqlite


def best(*candidates):
    """Each is (words, meaning, same_language), and a record of its own."""
    scores = gated([Candidate(at, at, *one) for at, one in enumerate([*candidates, (0, 0.1, True)])])
    return max(scores, key=scores.get)


def test_chance_words_do_not_sink_a_paraphrase():
    assert best((0.2, 0.5, True), (0, 0.6, True)) == 1


def test_words_lead_when_they_cover_the_query():
    assert best((0.9, 0.5, True), (0, 0.6, True)) == 0


def test_a_passage_in_another_language_is_not_marked_down_for_its_words():
    assert best((0.6, 0.5, True), (0, 0.6, False)) == 1


def test_it_does_not_pass_one_that_has_the_whole_query():
    assert best((1.2, 0.3, True), (0, 0.6, False)) == 0


def test_a_passage_without_a_vector_goes_by_its_words():
    assert best((0.6, 0.6, True), (0.9, None, True)) == 1
