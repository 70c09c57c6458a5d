import io
from contextlib import suppress

from PIL import Image
from playwright.sync_api import TimeoutError as TimedOut

from tests.support.pages import chromium
from tests.support.processes import ROOT, serving

PICTURES = {"today": ("/", "light", 1050), "board": ("/board", "dark", 760)}


def main():
    with serving("--demo", cold=True) as server:
        link = next(line.strip() for line in server.stdout if "/sign-in/" in line)
        with chromium(server.url, link, device_scale_factor=1.5) as page:
            with suppress(TimedOut):  # There is none without a sandbox.
                page.get_by_role("button", name="Approve").wait_for(timeout=10_000)
            for name, (path, scheme, height) in PICTURES.items():
                page.set_viewport_size({"width": 1360, "height": height})
                page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
                page.goto(path)
                picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
                picture.quantize(256, Image.Quantize.MAXCOVERAGE).save(ROOT / f"docs/images/{name}.png", optimize=True)


if __name__ == "__main__":
    main()
