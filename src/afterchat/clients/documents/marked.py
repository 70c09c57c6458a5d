"""Our own lines in a Markdown file."""

import re

from afterchat.clients.documents.tree import Unfit

_BEGIN, _END = "<!-- afterchat:begin -->", "<!-- afterchat:end -->"
_BLOCK = re.compile(rf"(\n?)^{_BEGIN}[ \t\r]*\n.*?^{_END}[ \t\r]*\n?", re.DOTALL | re.MULTILINE)


class Marked:
    def __init__(self, text: str) -> None:
        self.text = text
        if len(re.findall(rf"(?m)^(?:{_BEGIN}|{_END})", text)) != 2 * len(_BLOCK.findall(text)):
            raise Unfit(f"its marks {_BEGIN} and {_END} are not in pairs")

    def put(self, lines: str) -> None:
        block = f"{_BEGIN}\n{lines}\n{_END}\n"
        if _BLOCK.search(self.text):
            self.text = _BLOCK.sub(lambda found: found[1] + block, self.text)
        else:
            self.text += "\n" * bool(self.text) + block

    def remove(self) -> None:
        # The line break before it is ours too, unless what follows would then join the line above.
        self.text = _BLOCK.sub(lambda found: found[1] * (found.end() < len(found.string)), self.text)
