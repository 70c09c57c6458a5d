import io
import os

import pytest
from PIL import Image

from afterchat.content import isolated, media
from afterchat.content.unreadable import Unreadable
from afterchat.domain import limits
from tests.support.files import image, sample, zipped

pytestmark = [pytest.mark.sqlite, pytest.mark.usefixtures("cold_starts")]


@pytest.fixture
def source(tmp_path):
    def write(content):
        (tmp_path / "source").write_bytes(content)
        return tmp_path / "source", tmp_path / "target"

    return write


def test_a_reader_that_runs_out_of_time_is_stopped(source, monkeypatch):
    assert isolated.extract(*source(sample("report.pdf")), "", "", "", 0.001) is None
    monkeypatch.setattr(limits, "EXTRACTION_S", 0.001)
    found = isolated.extract(*source(sample("report.pdf")), "", "", "", 0.001)
    assert (found.media_type, found.parts) == (media.PDF, [])
    assert "seconds that are allowed" in found.why_no_text


@pytest.mark.skipif(os.name != "posix" or os.uname().sysname != "Linux", reason="needs Linux's limit on memory")
def test_a_reader_that_runs_out_of_memory_costs_an_archive_only_that_member(source, monkeypatch):
    monkeypatch.setattr(limits, "EXTRACTION_MEMORY", 150 * 2**20)
    members = {"huge.json": "[" + "[1]," * 4_000_000 + "1]", "a.log": "fine"}
    huge, small = isolated.extract(*source(zipped(members)), "", "", "", 60).parts
    assert "memory" in huge.why_no_text
    assert (small.start, small.end, small.why_no_text) == (0, 5, "")


def test_code_in_the_working_folder_is_not_run(source, tmp_path, monkeypatch):
    (tmp_path / "json.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    assert isolated.extract(*source(b"words"), "", "", "", 60).lines == [[0, 1]]


@pytest.mark.parametrize(
    ("content", "scaled"),
    [
        (image((40, 20)), ["image/png", [40, 20], [40, 20]]),
        (image((3136, 100), "JPEG", "CMYK"), ["image/jpeg", [1568, 50], [3136, 100]]),
        (image((40, 20), "TIFF", "I;16", 30000), ["image/png", [40, 20], [40, 20]]),
        (image((40, 20), "GIF", "P"), ["image/png", [40, 20], [40, 20]]),
    ],
    ids=["small", "wide", "deep", "palette"],
)
def test_an_image_is_scaled_to_fit(source, content, scaled):
    assert list(isolated.scale(*source(content), None, 60)) == scaled


def test_a_photo_is_turned_upright_and_what_is_transparent_is_white(source, tmp_path):
    (exif := Image.Exif())[0x0112] = 6
    assert isolated.scale(*source(image((40, 20), "JPEG", exif=exif)), None, 60)[1:] == ([20, 40], [20, 40])
    isolated.scale(*source(image((4, 4), "PNG", "RGBA", (0, 0, 0, 0))), None, 60)
    with Image.open(tmp_path / "target") as shown:
        assert shown.getpixel((0, 0)) == (255, 255, 255)


def test_noise_is_scaled_until_its_bytes_fit_too(source, tmp_path):
    Image.frombytes("RGB", (1500, 1500), os.urandom(3 * 1500**2)).save(noise := io.BytesIO(), "PNG")
    isolated.scale(*source(noise.getvalue()), None, 60)
    assert (tmp_path / "target").stat().st_size <= limits.PICTURE_BYTES


def test_a_damaged_image_says_so(source):
    with pytest.raises(Unreadable, match="cut short"):
        isolated.scale(*source(image((400, 400))[:200]), None, 60)
