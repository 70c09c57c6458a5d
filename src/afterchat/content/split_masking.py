"""Masking a secret that control codes or line wraps have split. Whoever drops those would see it whole again."""

from collections.abc import Iterable

from afterchat.content.masking import MASK, SHORTEST, Masker, Sieve, forms_of, spans_of, start_of
from afterchat.content.projection import Projection

_CONTROLS = b"\a\b\r\x0e\x0f"
_SPACES = b"\t\n\v\f "
# A shorter one could be made of the ends of two ordinary words.
_SHORTEST_WRAPPED = 8
_MOST_HELD = 256 * 1024
_MOST_CONTEXT = 4096


class _Pass:
    """Masks the forms in one projection of a stream."""

    def __init__(self, forms: set[bytes], gaps: bytes, shortest: int, *, erases: bool) -> None:
        self.gaps, self.erases = gaps, erases
        projected = (Projection(form, gaps, erases=erases).text for form in forms)
        self.sieve = Sieve({form for form in projected if len(form) >= shortest})
        self.longest = max(map(len, forms))
        self.held = b""
        # So many of the held bytes have been given already, and are kept to tell what follows.
        self.given = 0
        self.has_masked = False

    def feed(self, data: bytes, *, is_last: bool, has_paused: bool) -> bytes:
        data = self.held + data
        seen = Projection(data, self.gaps, erases=self.erases)
        forms = self.sieve.likely(seen.text)
        open_bytes = 0 if is_last else self._open_bytes(seen.text)
        if self.erases and data[-1:].isalnum() and not is_last:
            # The last letter may be a slip that is about to be erased.
            before_it = self._open_bytes(seen.text[:-1])
            open_bytes = max(open_bytes, before_it + 1 if before_it >= SHORTEST else 0)
        keep_from = self._keep_from(data, seen, open_bytes)
        # Many a line ends in a secret's first letter, and must not wait for the next line.
        is_slight = has_paused and open_bytes < SHORTEST and bool(set(data[keep_from:]) & set(_SPACES))
        end = len(data) if is_last or is_slight or not open_bytes else keep_from
        pieces: list[bytes] = []
        at = self.given
        for start, stop in sorted(seen.span(*span) for form in forms for span in spans_of(form, seen.text)):
            if start >= end or stop <= self.given:
                continue
            if start >= at or not pieces:
                pieces += [data[at:start], MASK]
            at = max(at, stop)
            self.has_masked = True
        pieces.append(data[at:end])
        self.held = data[keep_from:]
        self.given = max(at, end) - keep_from
        return b"".join(pieces)

    def _open_bytes(self, text: bytes) -> int:
        """How many of the text's last bytes may be a secret's beginning."""
        tail = text[-self.longest :]
        return len(tail) - min((start_of(form, tail) for form in self.sieve.likely(tail)), default=len(tail))

    def _keep_from(self, data: bytes, seen: Projection, open_bytes: int) -> int:
        start = seen.place_of_last(open_bytes)
        if open_bytes and len(data) - start <= _MOST_HELD:
            return start
        # The last code may be unfinished, and its rest must not be taken for text.
        code = data.rfind(b"\x1b", max(start, len(data) - _MOST_CONTEXT))
        return code if code >= 0 else len(data)


class SplitMasker(Masker):
    """With `wraps` it also looks across line ends and spaces. That is for output: a file's lines are its own."""

    def __init__(self, secrets: Iterable[bytes], *, wraps: bool = True) -> None:
        secrets = list(secrets)
        super().__init__(secrets)
        forms = set[bytes]().union(*map(forms_of, secrets))
        self.passes = [_Pass(forms, _CONTROLS, SHORTEST, erases=False)] if forms else []
        if forms and wraps:
            self.passes.insert(0, _Pass(forms, _CONTROLS + _SPACES, _SHORTEST_WRAPPED, erases=True))

    def feed(self, data: bytes) -> bytes:
        return super().feed(self._through_passes(data))

    def at_a_pause(self) -> bytes:
        return super().feed(self._through_passes(b"", has_paused=True))

    def rest(self) -> bytes:
        return super().feed(self._through_passes(b"", is_last=True)) + super().rest()

    def _through_passes(self, data: bytes, *, is_last: bool = False, has_paused: bool = False) -> bytes:
        for one in self.passes:
            data = one.feed(data, is_last=is_last, has_paused=has_paused)
            self.has_masked |= one.has_masked
        return data
