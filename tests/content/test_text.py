import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterchat.content import survey, text
from afterchat.content.pack import Part

pytestmark = pytest.mark.sqlite
# Lines whose ends fall on, before and after the marks.
LENGTHS = st.lists(
    st.sampled_from([0, 1, 50, text.STRIDE - 2, text.STRIDE - 1, text.STRIDE, 2 * text.STRIDE]), max_size=8
)


@given(LENGTHS, st.booleans())
def test_every_line_is_found_from_the_marks(tmp_path_factory, lengths, ends_in_newline):
    content = b"\n".join(b"x" * length for length in lengths) + b"\n" * ends_in_newline
    (path := tmp_path_factory.mktemp("text") / "text").write_bytes(content)
    found = survey.of(path, "text/plain", [Part(end=len(content))], is_source=True)
    reader, offset = text.Text(io.BytesIO(content), text.packed(found.marks)), 0
    lines = content.splitlines(keepends=True)
    assert found.lines == [(0, len(lines))]
    for before, line in enumerate(lines):
        assert reader.offset_after(before) == offset
        assert reader.lines_before(offset) == reader.lines_before(offset + len(line) - 1) == before
        offset += len(line)
    assert reader.offset_after(len(lines)) == len(content)


@given(st.text("aё明🙂 \n", max_size=60), st.integers(4, 20))
def test_stretches_add_up_to_the_text_and_split_no_character(words, most):
    reader, start, pieces = text.Text(io.BytesIO(data := words.encode()), bytes(4)), 0, []
    while piece := reader.stretch(start, len(data), most):
        assert len(piece) <= most
        pieces.append(piece.decode())
        start += len(piece)
    assert "".join(pieces) == words
