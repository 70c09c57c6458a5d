"""The demo's files, and its repository's code."""

import io
import random
import zipfile

from PIL import Image, ImageDraw, ImageFont

CODE = {
    ".gitignore": "__pycache__\n",
    "deck.py": """LANE_METRES = 120


def fits(booked, length):
    return sum(booked) + length <= LANE_METRES
""",
    "test_deck.py": """import unittest

import deck


class Deck(unittest.TestCase):
    def test_a_car_fits_on_an_empty_deck(self):
        self.assertTrue(deck.fits([], 4.5))

    def test_a_full_deck_takes_no_more(self):
        self.assertFalse(deck.fits([60, 58], 4.5))
""",
}
_BOOKED = {"06:20": 64, "07:40": 124, "09:00": 118, "12:30": 82, "15:10": 97, "18:00": 71}
_PERMIT = (
    (
        "Harbour permit: north slip",
        "1. The slip may be used from 06:00 to 22:00.",
        "2. No vehicle may be loaded while the tide is below 0.8 m.",
        "3. The car deck holds at most 120 lane metres.",
        "4. One lane metre is kept free between vehicles over 3.5 t.",
    ),
    (
        "Passenger lists",
        "5. The list of each sailing is kept ashore for 30 days.",
        "6. It names every passenger, and who needs help to board.",
        "7. It is closed ten minutes before departure.",
    ),
)


def code_with_test(name: str) -> dict[str, str]:
    test = f"import unittest\n\n\nclass Case(unittest.TestCase):\n    def test_it_loads(self):\n        import {name}\n"
    return {f"{name}.py": f'"""{name}"""\n', f"test_{name}.py": test}


def log() -> bytes:
    chance = random.Random(7)
    rows = []
    for second in range(400):
        path = chance.choice(["GET /sailings", "GET /sailings/0740", "GET /fares", "POST /holds", "GET /tides"])
        rows.append(f"07:{second // 60 + 2:02}:{second % 60:02} INFO  web  {path} 200 {chance.randint(8, 90)} ms")
    rows[211:211] = [
        "07:05:30 INFO  deck sailing=0740 free=5.0m request=a41f length=4.5m check passed",
        "07:05:30 INFO  deck sailing=0740 free=5.0m request=c902 length=4.8m check passed",
        "07:05:30 INFO  deck sailing=0740 booked request=a41f",
        "07:05:30 INFO  deck sailing=0740 booked request=c902",
        "07:05:30 ERROR deck sailing=0740 overbooked by 4.3m",
    ]
    return "\n".join([*rows, ""]).encode()


def permit() -> bytes:
    pages = range(len(_PERMIT))
    kids = " ".join(f"{4 + 2 * page} 0 R" for page in pages)
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Times-Roman>>",
    ]
    for page, (heading, *rules) in enumerate(_PERMIT):
        lines = "".join(f"({one}) ' " for one in rules)
        text = f"BT /F 22 Tf 48 230 Td ({heading}) Tj /F 13 Tf 26 TL T* {lines}ET"
        objects += [
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 460 300]/Resources<</Font<</F 3 0 R>>>>"
            f"/Contents {5 + 2 * page} 0 R>>",
            f"<</Length {len(text)}>>stream\n{text}\nendstream",
        ]
    document, table = "%PDF-1.4\n", ""
    for number, one in enumerate(objects, 1):
        table += f"{len(document):010} 00000 n \n"
        document += f"{number} 0 obj\n{one}\nendobj\n"
    size = len(objects) + 1
    ending = f"trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{len(document)}\n%%EOF\n"
    return f"{document}xref\n0 {size}\n0000000000 65535 f \n{table}{ending}".encode()


def chart() -> bytes:
    image = Image.new("RGB", (900, 420), "white")
    pen = ImageDraw.Draw(image)
    font = ImageFont.load_default(18)
    pen.text((40, 24), "Lane metres booked on Saturday, by sailing", "black", font)
    for at, (time, metres) in enumerate(_BOOKED.items()):
        colour = "#c2452f" if metres > 120 else "#1d5a4a"
        pen.rectangle((60 + 135 * at, 370 - 2.3 * metres, 160 + 135 * at, 370), colour)
        pen.text((86 + 135 * at, 380), time, "black", font)
    pen.line((40, 94, 860, 94), "black")
    encoded = io.BytesIO()
    image.save(encoded, "PNG")
    return encoded.getvalue()


def timetables() -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for season, times in (("summer", list(_BOOKED)), ("winter", ["07:40", "12:30", "15:10"])):
            rows = "".join(f"{one},Mainland,Island\n" for one in times)
            archive.writestr(f"{season}/sailings.csv", f"leaves,from,to\n{rows}")
        archive.writestr("README.txt", "Times are local. Sailings at low tide are left out.\n")
    return packed.getvalue()
