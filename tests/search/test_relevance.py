import pytest

from afterchat.search.relevance import Fit, standing_out, verdict


def among(closeness, count=12):
    return {number: Fit(0.05, closeness) for number in range(count)}


def test_one_that_is_far_closer_than_the_rest_stands_out():
    assert standing_out(among(0.38) | {"near": Fit(0.1, 0.5), "about": Fit(0.3, 0.7)}, 20, 2000) == ["about"]


@pytest.mark.parametrize("others", [0, 2, 12])
def test_the_nearest_of_unrelated_ones_does_not(others):
    assert standing_out(among(0.05, others) | {"nearest": Fit(0.1, 0.45)}, 20, others + 1) == []


def test_a_rule_need_not_be_as_close_unless_much_else_is():
    rule = {"rule": Fit(0.1, 0.46)}
    assert standing_out(among(0.2) | rule, 20, 50) == []
    assert standing_out(among(0.2) | rule, 20, 50, rules={"rule"}) == ["rule"]
    assert standing_out(among(0.36) | rule, 20, 50, rules={"rule"}) == []


def test_a_larger_store_asks_for_more():
    fits = among(0.35) | {"near": Fit(0.1, 0.57)}
    assert (standing_out(fits, 20, 100), standing_out(fits, 20, 100_000)) == (["near"], [])


def test_many_on_the_subject_do_not_hide_one_another():
    assert len(standing_out(among(0.85), 20, 2000)) == 3


def test_having_both_words_of_a_short_text_answers_a_search_and_is_no_reason_to_speak():
    fits = among(0.3) | {"has them": Fit(1.4, 0.4)}
    assert (verdict(fits, 2, 100), standing_out(fits, 2, 100)) == ("good", [])


def test_a_search_is_unsure_of_a_fairly_close_hit_that_does_not_stand_out():
    assert verdict(among(0.35) | {"paraphrase": Fit(0, 0.48)}, 8, 150) == "unsure"
    assert verdict({"a general rule": Fit(0, 0.26)}, 3, 4) == "unsure"


@pytest.mark.parametrize("fits", [{}, among(0.05) | {"nearest": Fit(0, 0.15)}])
def test_a_search_is_weak_if_all_is_far_away(fits):
    assert verdict(fits, 8, 150) == "weak"


def test_a_long_description_is_weak_unless_a_hit_leads_the_rest():
    near = {"near": Fit(0.1, 0.48)}
    assert verdict(among(0.38) | near, 35, 2000) == "weak"
    assert verdict(among(0.15) | near, 35, 2000) == "unsure"


def test_without_vectors_it_goes_by_words():
    fits = {number: Fit(0.05, None) for number in range(12)}
    assert standing_out(fits | {"some": Fit(0.2, None), "many": Fit(0.5, None)}, 20, 2000) == ["many"]
