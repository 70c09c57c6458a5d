import os
import subprocess
from shutil import which

import pytest

from tests.support.files import site
from tests.support.processes import QUIET_BROWSER, needs, serving

pytestmark = pytest.mark.sqlite


def test_a_stored_page_or_drawing_never_runs(owner, tmp_path):
    browser = needs(which("chromium") or which("google-chrome"), "Chromium")
    pages = {}
    with serving() as server, site(pages) as web:

        def script(name):
            return f'<script>fetch("{web.url}/ran/{name}", {{mode: "no-cors"}})</script>'

        contents = {
            "a.html": f"<!doctype html>{script('html')}",
            "a.svg": f'<svg xmlns="http://www.w3.org/2000/svg">{script("svg")}</svg>',
            "a.txt": f"<html>{script('sniffed')}",
        }
        links = [server.url + owner.sign_download(ref=owner.file(text, name)).url for name, text in contents.items()]
        frames = "".join(f'<iframe src="{link}"></iframe><embed src="{link}">' for link in [*links, "/control"])
        for path, page in (("/", frames), ("/control", script("control"))):
            pages[path] = (200, {"Content-Type": "text/html"}, page.encode())
        options = [
            *QUIET_BROWSER,
            f"--user-data-dir={tmp_path / 'profile'}",
            "--virtual-time-budget=3000",
            "--dump-dom",
        ]
        options += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        environment = os.environ | {"HOME": str(tmp_path)}
        subprocess.run([browser, *options, web.url], env=environment, capture_output=True, check=True, timeout=90)
    assert {path for path, _ in web.requests if path.startswith("/ran")} == {"/ran/control"}
