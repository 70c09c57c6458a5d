import json
import random

import pytest

from afterchat.text import json_text


def made_up(chance, depth=0):
    """A value, and how many keys and values it holds. An empty list or object counts as holding one."""
    text = "".join(chance.choices('\\"[{,:aя', k=chance.randrange(8)))
    if depth == 3 or chance.random() < 0.3:
        return chance.choice([text, text, 1.5, None]), 0
    items = [made_up(chance, depth + 1) for _ in range(chance.randrange(4))]
    within = sum(count for _, count in items)
    if chance.random() < 0.5:
        return [item for item, _ in items], within + max(len(items), 1)
    return {f"{n}{text}": item for n, (item, _) in enumerate(items)}, within + max(2 * len(items), 1)


def test_values_are_counted_the_same_wherever_the_text_is_cut():
    chance = random.Random(0)
    for _ in range(500):
        value, count = made_up(chance)
        text, counter, size = json.dumps(value).encode(), json_text.ValueCounter(), chance.randrange(1, 9)
        for start in range(0, len(text), size):
            counter.feed(text[start : start + size])
        assert counter.count == count, text


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (rb'"\ud83d\ude00"', "😀"),
        (rb'"\uD83D a \ude00"', "\0 a \0"),
        (rb'"\ud83d\ud83d\ude00"', "\0😀"),
        (rb'"\\ud83d \\\ud83d"', "\\ud83d \\\0"),
        (b'\xef\xbb\xbf"a"', "a"),
    ],
)
def test_only_a_lone_surrogate_is_replaced(text, value):
    assert json_text.parse(text) == value
