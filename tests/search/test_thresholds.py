import random
from itertools import combinations

from afterchat.search import query as queries
from afterchat.search.bm25 import Scorer
from afterchat.search.thresholds import Thresholds


def scorer_of(count):
    chance = random.Random(count)
    frequencies = {f"w{n}": int(50_000 ** chance.random()) for n in range(count)}
    return Scorer(queries.parse(" ".join(frequencies), []), frequencies, 100_000, 5_000_000)


def meets(conditions, groups):
    return any(one.terms in groups and (not one.further or meets(one.further, groups)) for one in conditions)


def named(condition):
    return 1 + sum(map(named, condition.further))


def test_a_few_words_pass_if_they_weigh_enough_and_not_if_they_are_much_lighter():
    scorer = scorer_of(6)
    thresholds = Thresholds(scorer)
    total = sum(scorer.weights.values())
    for share in (0.1, 0.3, 0.5, 0.8):
        conditions = thresholds.conditions(thresholds.above(share * total))
        for size in range(1, 7):
            for groups in combinations(scorer.weights, size):
                weight = sum(scorer.weights[group] for group in groups) / total
                if not share - 0.03 < weight <= share:
                    assert meets(conditions, groups) == (weight > share)


def test_the_longest_query_has_short_conditions_that_lose_no_heavy_passage():
    scorer = scorer_of(64)
    thresholds = Thresholds(scorer)
    chance = random.Random(0)
    for size in (1, 2, 3, 8, 30, 64):
        groups = chance.sample(list(scorer.weights), size)
        conditions = thresholds.conditions(thresholds.above(sum(scorer.weights[group] for group in groups) - 1e-6))
        assert meets(conditions, groups)
        assert max(map(named, conditions)) <= 64


def test_more_passages_need_a_lower_threshold_down_to_any_one_word():
    thresholds = Thresholds(scorer_of(6))
    assert thresholds.reached_by(1) > thresholds.reached_by(1000)
    assert thresholds.is_lowest(thresholds.reached_by(100_000))
