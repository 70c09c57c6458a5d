"""Which sentence of each hit is shown. The hits and their order are settled before this."""

from contextlib import suppress
from dataclasses import dataclass

from afterchat.ops.indexing.embedding import text_of
from afterchat.ops.search.meaning import Meaning
from afterchat.search import snippets
from afterchat.search.bm25 import Scorer
from afterchat.search.meaning.embedder import EmbeddingsUnavailable
from afterchat.search.snippets import Sentence, Snippet
from afterchat.store.index import vectors
from afterchat.store.index.candidates import Passage

# With this share of the query's weight, words alone say which sentence is meant.
_ENOUGH = 0.5
_MOST_PASSAGES = 8
# A model that keeps no tokens has to embed each sentence while the caller waits, which takes longer than the search.
# So that is done only for the best hit that has no word of the query.
_MOST_EMBEDDED_HITS = 1
_MOST_EMBEDDED_SENTENCES = 48


@dataclass
class _Choice:
    passage: Passage
    sentences: list[Sentence]
    best: Sentence | None
    # The share of the query's weight that the best sentence has.
    share: float
    is_in_title: bool = False


def shown(
    passages: dict[int, list[Passage]], scorer: Scorer, meaning: Meaning | None
) -> dict[int, tuple[Passage, Snippet]]:
    """Choose the passage and the snippet of each record, from its passages that matched, which come best first."""
    choices = {record: _by_words(own, scorer, meaning is not None) for record, own in passages.items() if own}
    unsure = []
    for choice in choices.values():
        in_title = snippets.words_in(choice.passage.title, choice.passage.language, scorer.weights)
        in_sentence = choice.best.words if choice.best else set()
        is_enough = not meaning or _share(in_title | in_sentence, scorer) >= _ENOUGH
        if not is_enough:
            unsure.append(choice)
        elif in_title and in_sentence <= in_title and not choice.passage.place:
            choice.is_in_title = True
    if meaning and unsure:
        _by_meaning(unsure, scorer, meaning)
    return {record: (choice.passage, _snippet(choice, scorer)) for record, choice in choices.items()}


def _snippet(choice: _Choice, scorer: Scorer) -> Snippet:
    made = snippets.snippet(choice.passage.text, choice.best, scorer.weights)
    return Snippet(made.text, choice.passage.title) if choice.is_in_title else made


def _share(words: set[snippets.Word], scorer: Scorer) -> float:
    return snippets.weight_of(words, scorer.weights) / (scorer.full_score or 1)


def _read(passage: Passage, scorer: Scorer) -> _Choice:
    sentences = snippets.sentences(passage.text, passage.language, scorer.weights, by_line=bool(passage.place))
    best = snippets.best_by_words(sentences, scorer.weights)
    return _Choice(passage, sentences, best, _share(best.words, scorer) if best else 0)


def _by_words(passages: list[Passage], scorer: Scorer, has_meaning: bool) -> _Choice:
    """A passage also scores by its record's title and by scattered words, so the best sentence may be in another."""
    choice = _read(passages[0], scorer)
    for passage in passages[1:_MOST_PASSAGES]:
        terms = set(passage.terms.split())
        if _share({word for word in scorer.weights if word & terms}, scorer) <= choice.share:
            continue
        other = _read(passage, scorer)
        if other.share > choice.share and (other.share >= _ENOUGH or not has_meaning):
            choice = other
    return choice


def _by_meaning(choices: list[_Choice], scorer: Scorer, meaning: Meaning) -> None:
    for choice in choices:
        if len(choice.sentences) == 1:
            choice.best = choice.sentences[0]
    choices = [choice for choice in choices if len(choice.sentences) > 1]
    judge = _by_tokens
    if meaning.query.tokens is None:
        judge = _by_vectors
        choices = [choice for choice in choices if not choice.share]
    for choice, scores in zip(choices, judge(choices, meaning), strict=False):
        if scores:
            lowest = min(scores)
            spread = max(scores) - lowest or 1
            fits = [
                (score - lowest) / spread + _share(sentence.words, scorer)
                for score, sentence in zip(scores, choice.sentences, strict=True)
            ]
            choice.best = choice.sentences[fits.index(max(fits))]


def _by_tokens(choices: list[_Choice], meaning: Meaning) -> list[list[float]]:
    """Score each sentence by the stored tokens of its passage, which needs no run of the model."""
    signs = vectors.signs_of(meaning.space, [choice.passage.id for choice in choices])
    scores = []
    for choice in choices:
        passage = choice.passage
        text = text_of(passage.title, passage.text)
        offset = len(text) - len(passage.text)
        cuts = [offset, *(offset + one.end for one in choice.sentences)]
        scores.append(meaning.model.span_matches(meaning.query, text, signs.get(passage.id, b""), cuts))
    return scores


def _by_vectors(choices: list[_Choice], meaning: Meaning) -> list[list[float]]:
    groups: list[list[str]] = []
    for choice in choices[:_MOST_EMBEDDED_HITS]:
        if sum(map(len, groups)) + len(choice.sentences) > _MOST_EMBEDDED_SENTENCES:
            groups.append([])
        else:
            groups.append([choice.passage.text[one.start : one.end].strip() for one in choice.sentences])
    texts = [text for group in groups for text in group]
    # The hits are found already. Without the model, each shows its sentence with the most words.
    with suppress(EmbeddingsUnavailable):
        cosines = iter(meaning.model.cosines(meaning.query, texts) if texts else ())
        return [[next(cosines) for _ in group] for group in groups]
    return []
