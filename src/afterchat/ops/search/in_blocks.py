"""The passages that a query finds in the parts of huge files that are indexed as blocks."""

import math
import time
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import count, groupby

from afterchat.content.text import shown
from afterchat.domain.advice import FIND_IN_A_FILE
from afterchat.errors import Unavailable
from afterchat.messages import say
from afterchat.ops.indexing.files import located, with_overlap
from afterchat.search import analysis
from afterchat.search import blocks as block_terms
from afterchat.search.query import Query
from afterchat.store import texts
from afterchat.store.batches import batched
from afterchat.store.index import blocks
from afterchat.store.index.candidates import Passage
from afterchat.store.models import Block, File
from afterchat.store.models.records import RecordQuerySet

_MOST_OPENED = 12
_MOST_OF_A_FILE = 3
_MOST_PAIRS = 32
# How long the blocks that have all of a query's words are read through for it as it was written.
_QUOTED_S, _UNQUOTED_S = 5, 0.2


class InBlocks:
    def __init__(self, query: Query, within: RecordQuerySet) -> None:
        self.query = query
        self.passages: list[Passage] = []
        self.notices: list[str] = []
        self._ids = count(-1, -1)
        if query.groups and blocks.exist():
            self.record_of = dict(Block.objects.filter(record__in=within.values("pk")).values_list("pk", "record"))
            if self.record_of:
                self._search()

    @property
    def terms(self) -> set[str]:
        return {term for passage in self.passages for term in passage.terms.split()} & self.query.terms

    def _search(self) -> None:
        query = self.query
        pairs = sorted(block_terms.pairs(analysis.words(query.text)))[:_MOST_PAIRS]
        holders = {group: self._holding(group) for group in [*query.groups, *(frozenset([pair]) for pair in pairs)]}
        weights = {group: math.log(1 + len(self.record_of) / len(ids)) for group, ids in holders.items() if ids}
        scores: Counter[int] = Counter()
        for group, weight in weights.items():
            for block in holders[group]:
                scores[block] += weight  # type: ignore[assignment]
        self.weights = weights
        self.patterns = [block_terms.pattern(literal) for literal in query.literals or [query.text]]
        chosen = self._word_for_word()
        taken: Counter[int] = Counter()
        turns = []
        # Each file's best block comes before any file's second best.
        for block in sorted(scores, key=lambda block: (-scores[block], block)):
            record = self.record_of[block]
            taken[record] += 1
            if taken[record] <= _MOST_OF_A_FILE:
                turns.append((taken[record], block))
        chosen += [block for _, block in sorted(turns, key=lambda turn: turn[0])[:_MOST_OPENED]]
        for opened in self._opened(chosen):
            self.passages += self._best_in(*opened)

    def _holding(self, terms: Collection[str]) -> set[int]:
        return blocks.holding_any(terms) & self.record_of.keys()

    def _word_for_word(self) -> list[int]:
        """Find each file's first block that has the query as it was written."""
        runs = [analysis.words(literal) for literal in self.query.literals or [self.query.text]]
        possible = set(self.record_of)
        for term in {term for run in runs for term in (*block_terms.pairs(run), *map(analysis.fold, run))}:
            possible &= blocks.holding_any([term])
            if not possible:
                break
        deadline = time.monotonic() + (_QUOTED_S if self.query.literals else _UNQUOTED_S)
        found: dict[int, int] = {}
        for block, lines in self._opened(possible, skipping=found):
            plain = shown(with_overlap(lines.text, lines.part, block.start, block.end)).casefold()
            if all(pattern.search(plain) for pattern in self.patterns):
                found[block.record_id] = block.pk
            if len(found) == _MOST_OPENED:
                break
            if time.monotonic() > deadline:
                if self.query.literals:
                    ref = lines.part.file.record.ref
                    notice = say("{} was not read to its end for the exact words; {} does.", ref, FIND_IN_A_FILE)
                    self.notices.append(notice)
                break
        return list(found.values())

    def _opened(self, ids: Collection[int], skipping: Collection[int] = ()) -> Iterator[tuple[Block, texts.Lines]]:
        for record, group in groupby(sorted(set(ids), key=lambda pk: (self.record_of[pk], pk)), self.record_of.get):
            # A file may have been purged since, or have lost its text.
            with suppress(File.DoesNotExist, Unavailable), texts.opened(file := File.objects.get(pk=record)) as text:
                for batch in batched(group, 200):
                    if record in skipping:
                        break
                    rows = list(Block.objects.filter(pk__in=batch).defer("terms").order_by("pk"))
                    parts = {part.number: part for part in file.parts.filter(number__in={row.part for row in rows})}
                    for block in rows:
                        if record not in skipping and block.part in parts and file.next_part != -1:
                            yield block, texts.Lines(text, parts[block.part])

    def _best_in(self, block: Block, lines: texts.Lines) -> Iterator[Passage]:
        name = lines.part.name
        letters = with_overlap(lines.text, lines.part, block.start, block.end).decode(errors="surrogateescape")
        spans = block_terms.likeliest(letters, self.weights, self.patterns, 2)
        for span in spans or [(0, 0)]:
            place, text = located(lines, block.start, letters, *span)
            analysed = analysis.analyse(text, name)
            about = (analysed.length, analysed.language, " ".join(analysed.terms))
            yield Passage(next(self._ids), block.record_id, None, *about, text, place, name)
