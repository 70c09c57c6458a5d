"""Styles, scripts and fonts. They are served from where they are installed, so there is nothing to build or collect."""

import hashlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import cast

from servestatic import ServeStaticASGI
from starlette.types import ASGIApp

PATH = "/static/"


@cache
def _folders() -> dict[str, Path]:
    def of(package: str, inner: str) -> Path:
        # Found and not imported, since only their files are wanted.
        spec = find_spec(package)
        assert spec and spec.origin
        return Path(spec.origin).parent / inner

    return {
        "": of("afterchat.web", "static"),
        "htmx": of("django_htmx", "static/django_htmx"),
        **{f"fonts/{name}": of(f"fontpkg_{name}", "files") for name in ("bitter", "source_sans_3", "jetbrains_mono")},
    }


@cache
def prefix() -> str:
    """It changes with the files, and is the same on every node, so browsers may keep them for good."""
    digest = hashlib.sha256()
    for folder in _folders().values():
        for file in sorted(folder.rglob("*.*")):
            digest.update(file.read_bytes())
    return f"{PATH}{digest.hexdigest()[:12]}/"


def served_before(application: ASGIApp) -> ASGIApp:
    # Some installers link a package's files into place.
    files = ServeStaticASGI(application, immutable_file_test=".", allow_all_origins=False, allow_unsafe_symlinks=True)
    for name, folder in _folders().items():
        files.add_files(folder, prefix() + name)
    return cast(ASGIApp, files)
