"""A review's scores on a rubric."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Annotated

from pydantic import BeforeValidator, Field, WithJsonSchema

from afterchat.schemas.base import Args

NAME = r"[a-z][a-z0-9_-]{0,29}"
BEST = 10
MOST_DIMENSIONS = 20


def _read(value: object) -> dict[str, int]:
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    words = [f"{name}={score}" for name, score in value.items()] if isinstance(value, dict) else value
    text = " ".join(map(str, words)) if isinstance(words, list) else str(words)
    pair = rf"({NAME})\s*[=:]\s*(10|[0-9])(?:\.0)?(?:/10)?(?![0-9./])"
    text = text.lower()
    found = re.findall(pair, text)
    if re.sub(pair, "", text).strip(",; \n") or not 0 < len(found) <= MOST_DIMENSIONS:
        raise ValueError(f"write whole numbers from 0 to {BEST}, as in `function=7, craft=5`.")
    return {name: int(score) for name, score in found}


Scores = Annotated[dict[str, int], BeforeValidator(_read), WithJsonSchema({"type": "string"})]


class Dimension(Args):
    name: Annotated[str, Field(pattern=f"^{NAME}$")]
    weight: Annotated[int, Field(ge=1, le=100)] = 1
    pass_mark: Annotated[int, Field(ge=0, le=BEST)] = 0


def weighted(scores: Mapping[str, int], rubric: Sequence[Dimension]) -> float | None:
    if not (scored := [one for one in rubric if one.name in scores]):
        return None
    return round(sum(one.weight * scores[one.name] for one in scored) / sum(one.weight for one in scored), 2)


def under_the_mark(scores: Mapping[str, int], rubric: Sequence[Dimension]) -> list[Dimension]:
    return [one for one in rubric if scores.get(one.name, BEST) < one.pass_mark]
