"""The tables of Markdown, as people type them: with or without outer bars, and with rows of any length."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

_BORDER = re.compile(r"(?<!\\)\|")


def found_in(lines: Sequence[str]) -> Iterator[list[int]]:
    """Yield the numbers of each table's lines: its header, its rule and its rows."""
    for has_cells, group in groupby(range(len(lines)), lambda number: "|" in lines[number]):
        numbers = list(group)
        if has_cells and len(numbers) > 1 and _is_rule(lines[numbers[1]]):
            yield numbers


def cells(line: str) -> list[str]:
    inner = line.strip().removeprefix("|").removesuffix("|")
    return [cell.strip().replace("\\|", "|") for cell in _BORDER.split(inner)]


def column_names(line: str) -> list[str]:
    return [name.strip("*_` ") for name in cells(line)]


def without_empty(text: str) -> str:
    """Remove the headers that are left when all of a table's rows have become records."""
    lines = text.split("\n")
    empty = {number for numbers in found_in(lines) if len(numbers) == 2 for number in numbers}
    return "\n".join(line for number, line in enumerate(lines) if number not in empty)


def _is_rule(line: str) -> bool:
    return "-" in line and not line.strip("-:| \t")
