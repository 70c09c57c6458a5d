"""Our own lines in a Markdown file."""

import re

from afterchat.clients.editing.tree import Unusable

_BEGIN, _END = "<!-- afterchat:begin -->", "<!-- afterchat:end -->"
_FENCED = r"^(?P<fence>```+|~~~+)[^\n]*\n.*?^(?P=fence)"
# A block of code is matched only to be passed over: marks that are quoted there are not ours.
_BLOCK = re.compile(rf"(?P<gap>\n?)^{_BEGIN}[ \t\r]*\n.*?^{_END}[ \t\r]*\n?|{_FENCED}", re.DOTALL | re.MULTILINE)


class Marked:
    def __init__(self, text: str) -> None:
        self.text = text
        self.blocks = [found for found in _BLOCK.finditer(text) if not found["fence"]]
        outside = _BLOCK.sub(lambda found: "" if found["fence"] else found[0], text)
        if len(re.findall(rf"(?m)^(?:{_BEGIN}|{_END})", outside)) != 2 * len(self.blocks):
            raise Unusable(f"its marks {_BEGIN} and {_END} are not in pairs")

    def put(self, lines: str) -> None:
        block = f"{_BEGIN}\n{lines}\n{_END}\n"
        if self.blocks:
            self.text = _BLOCK.sub(lambda found: found[0] if found["fence"] else found["gap"] + block, self.text)
        else:
            self.text = f"{self.text}\n{block}" if self.text else block

    def remove(self) -> None:
        def what_stays(found: re.Match[str]) -> str:
            if found["fence"]:
                return found[0]
            # The line break before it is ours too, unless what follows would then join the line above.
            return found["gap"] if found.end() < len(found.string) else ""

        self.text = _BLOCK.sub(what_stays, self.text)
