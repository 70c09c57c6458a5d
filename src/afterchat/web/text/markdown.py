"""Markdown with no HTML of its own, no link but to the web, mail and refs, and no image but a stored file's."""

import re
from collections.abc import Collection, Sequence
from typing import Any
from urllib.parse import quote, unquote

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

from afterchat.domain import citations, limits, refs
from afterchat.web.text import links

_OUTSIDE = re.compile(r"https?://(?:[^/?#]*@)?([^/?#]+)|mailto:", re.IGNORECASE)
_BOX = re.compile(r"\[([ xX])\] ")
# One long address, defined once, can be used by thousands of links.
_MOST_ADDRESS_CHARS = 20 * limits.MARKDOWN_CHARS
_Tokens = Sequence[Token]


def _fit_into_a_page(state: StateCore) -> None:
    tokens = state.tokens
    for at, token in enumerate(tokens):
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(max(int(token.tag[1]) + 1, 3), 6)}"
        elif style := token.attrs.pop("style", None):  # The policy allows none inline.
            token.attrs["class"] = str(style).removeprefix("text-align:")
        elif token.children:
            first, href = token.children[0], None
            first.meta["may_be_a_box"] = at > 1 and tokens[at - 2].type == "list_item_open"
            for child in token.children:
                href = str(child.attrs["href"]) if child.type == "link_open" else href
                child.meta["href"] = href
                href = None if child.type == "link_close" else href


def _words(token: Token, text: str, env: Any) -> str:
    return escape(text) if token.meta.get("href") is not None else links.linked(text, env["keys"])


def _text(renderer: Any, tokens: _Tokens, at: int, options: Any, env: Any) -> str:
    token = tokens[at]
    if not (token.meta.get("may_be_a_box") and (box := _BOX.match(token.content))):
        return _words(token, token.content, env)
    state = "unchecked" if box[1] == " " else "checked"
    return f'<span class="box {state}" role="img" aria-label="{state}"></span>{_words(token, token.content[4:], env)}'


def _code(renderer: Any, tokens: _Tokens, at: int, options: Any, env: Any) -> str:
    return f"<code>{_words(tokens[at], tokens[at].content, env)}</code>"


def _block(renderer: Any, tokens: _Tokens, at: int, options: Any, env: Any) -> str:
    return format_html("<pre><code>{}</code></pre>", tokens[at].content)


def _link(renderer: Any, tokens: _Tokens, at: int, options: Any, env: Any) -> str:
    href, is_start = tokens[at].meta["href"], tokens[at].type == "link_open"
    if refs.parse(ref := unquote(href)) or citations.parse(ref):
        return format_html('<a href="{}">', links.address(ref)) if is_start else "</a>"
    if _OUTSIDE.match(href):
        return format_html('<a href="{}" target="_blank" rel="noopener noreferrer">', href) if is_start else "</a>"
    # A path in a repository leads nowhere from here.
    return format_html('<span class="path" title="{}">', ref) if is_start else "</span>"


def _image(renderer: Any, tokens: _Tokens, at: int, options: Any, env: Any) -> str:
    token = tokens[at]
    source, words = str(token.attrs["src"]), token.content or "Image"
    if (stored := citations.parse(unquote(source))) and not stored.range:
        return format_html('<img src="/picture/{}" alt="{}" loading="lazy">', quote(str(stored), safe=":"), words)
    # Loading it would tell its host who reads this, and when, and whatever its address holds.
    if (outside := _OUTSIDE.match(source)) and outside[1] and token.meta["href"] is None:
        link = '<a class="unloaded" href="{}" target="_blank" rel="noopener noreferrer">{} (an image at {})</a>'
        return format_html(link, source, words, outside[1])
    return format_html('<span class="unloaded">{}</span>', words)


_parser = MarkdownIt("gfm-like", {"html": False, "breaks": True})
assert _parser.linkify
# Or every README.md and setup.py would be a web site.
_parser.linkify.set({"fuzzy_link": False, "fuzzy_email": False})
_parser.core.ruler.push("fit_into_a_page", _fit_into_a_page)
for _name, _rule in {
    "text": _text,
    "code_inline": _code,
    "fence": _block,
    "image": _image,
    "link_open": _link,
    "link_close": _link,
    "table_open": lambda *_: '<div class="scrolls" tabindex="0"><table>',
    "table_close": lambda *_: "</table></div>",
}.items():
    _parser.add_render_rule(_name, _rule)


def _address_chars(tokens: _Tokens) -> int:
    children = (child for token in tokens for child in token.children or ())
    return sum(len(str(value)) for child in children for value in child.attrs.values())


def rendered(text: str, keys: Collection[str]) -> SafeString:
    env = {"keys": keys}
    if len(text) <= limits.MARKDOWN_CHARS:
        tokens = _parser.parse(text, env)
        if _address_chars(tokens) <= _MOST_ADDRESS_CHARS:
            return mark_safe(str(_parser.renderer.render(tokens, _parser.options, env)))
    return format_html('<pre class="plain">{}</pre>', links.linked(text, keys))
