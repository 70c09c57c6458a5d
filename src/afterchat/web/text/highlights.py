from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from afterchat.content.matching import spans_in
from afterchat.search import analysis, languages
from afterchat.search import query as queries
from afterchat.web.text.hits import with_marks


def highlighted(text: str, query: str) -> SafeString:
    """Escape the text, and mark the words that search takes for the query's, or that begin with its last."""
    terms = queries.parse(query, ()).terms
    written = analysis.words(query)
    start = analysis.fold(written[-1]) if written else ""
    parts, at = [], 0
    for offset, word in analysis.spans(text):
        forms = analysis.forms(word, languages.DEFAULTS)
        if not terms.isdisjoint(forms) or (len(start) > 1 and forms[0].startswith(start)):
            # Pairs of characters overlap, and a word's underscores are not part of it.
            first = text.index(word, offset)
            parts += [escape(text[at:first]), format_html("<mark>{}</mark>", text[max(first, at) : first + len(word)])]
            at = first + len(word)
    return mark_safe("".join([*parts, escape(text[at:])]))


def with_literal(text: str, literal: str) -> SafeString:
    """Escape the text, and mark each place where it has the literal, also inside a word."""
    return with_marks(text, spans_in(text, literal, any_case=True), tag="<mark>{}</mark>")
