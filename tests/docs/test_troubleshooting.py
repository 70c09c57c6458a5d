"""People search that page for the words of an error, so it must quote them as they are."""

import ast
import re

import pytest

from tests.support.processes import ROOT

pytestmark = pytest.mark.sqlite


def texts_in_the_source():
    trees = (ast.parse(file.read_text()) for file in ROOT.glob("src/afterchat/**/*.py"))
    nodes = (node for tree in trees for node in ast.walk(tree))
    return "\n".join(node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))


def test_every_quoted_error_is_in_the_source():
    quotes = re.findall(r'(?m)^\| "([^"]+)"', (ROOT / "docs/troubleshooting.md").read_text())
    pieces = [piece.strip() for quote in quotes for piece in quote.split("…")]
    texts = texts_in_the_source()
    assert pieces
    assert [piece for piece in pieces if piece not in texts] == []
