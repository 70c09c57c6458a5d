import pytest

from afterchat.content.masking import Masker
from afterchat.domain import limits
from afterchat.runner.spool import Spool
from afterchat.schemas.runners import Ending
from tests.support.tokens import GITHUB

pytestmark = pytest.mark.sqlite


@pytest.mark.parametrize("shift", range(0, 45, 9))
def test_the_end_of_a_flood_has_no_part_of_a_token(shift, monkeypatch):
    monkeypatch.setattr(limits, "OUTPUT_HEAD_BYTES", 1000)
    monkeypatch.setattr(limits, "OUTPUT_TAIL_BYTES", 5000)
    spool, reports = Spool(1, Masker([]), masks_tokens=True), []
    printed = f"is {GITHUB}\n".encode() * 3000 + b"." * shift + b"\nlast"
    for at in range(0, len(printed), 4400):
        spool.write(printed[at : at + 4400])
    spool.end(Ending())
    spool.send(lambda report: reports.append(report) or True, lambda: None, 60)

    head, tail = reports
    assert head.data == (b"is ***\n" * 200)[:1000] and head.offset == 0
    assert (b"is ***\n" * 3000 + b"." * shift + b"\nlast").endswith(tail.data) and len(tail.data) > 500
    assert tail.offset + len(tail.data) == spool.size
