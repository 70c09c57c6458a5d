import random

import pytest

from afterchat.search import near_duplicates


@pytest.mark.parametrize("counted", [1, 1000])
def test_two_texts_are_grouped_exactly_if_they_share_enough_words(counted, monkeypatch):
    monkeypatch.setattr(near_duplicates, "_COUNTED", counted)
    texts, expected = {}, []
    for shared in (1, 2, 3, 7, 14, 21, 40):
        for first in range(10):
            for second in range(10):
                # The words that differ are the rarest, which is the hardest case.
                pair = [f"{shared}-{first}-{second}-{side}" for side in "ab"]
                for name, own in zip(pair, (first, second), strict=True):
                    words = [f"{pair[0]}-both{n}" for n in range(shared)] + [f"{name}-own{n}" for n in range(own)]
                    texts[name] = " ".join(random.Random(0).sample(words, len(words)))
                if shared >= near_duplicates.ALIKE * (shared + first + second):
                    expected.append(pair)
    assert near_duplicates.groups(texts) == expected


def test_many_copies_make_one_group_in_the_order_given():
    copies = {f"copy{n}": "a b c d e f g h" + " i" * (n % 2) for n in range(500)}
    assert near_duplicates.groups({"other": "a b x y z", **copies}) == [list(copies)]
