"""A terminal or a reader takes the punctuation after an address for a part of it."""

import ast
import re
from pathlib import Path

import afterchat

ADDRESS = r"https?://[\w{][^\s`]*?|\{[\w.]*\b(url|address|public|repository)\}[\w/]*"
VARIABLE = r"\bAFTERCHAT_\w+=[^\s`]+?"
PUNCTUATED = re.compile(rf"({ADDRESS}|{VARIABLE})[.,;?](\s|$)")


def texts(node):
    """Give the strings as they are written, but for docstrings."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(one.value if isinstance(one, ast.Constant) else ast.unparse(one) for one in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from texts(child)


def test_no_message_has_punctuation_right_after_an_address_or_a_setting():
    sources = (path.read_text(encoding="utf-8") for path in Path(afterchat.__file__).parent.rglob("*.py"))
    suspects = (source for source in sources if PUNCTUATED.search(source.replace('"', " ")))
    assert [text for source in suspects for text in texts(ast.parse(source)) if PUNCTUATED.search(text)] == []
