"""Made-up prose."""

import random

_VOCABULARY = 20_000


def words(chance: random.Random, count: int) -> str:
    """As in real text, the nth word is n times as rare as the first."""
    return " ".join(f"w{int(_VOCABULARY ** chance.random())}" for _ in range(count))
