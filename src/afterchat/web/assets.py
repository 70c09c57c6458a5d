"""Styles and scripts. They are served from where they are installed, so there is nothing to build or collect."""

import hashlib
from functools import cache
from pathlib import Path
from typing import cast

import django_htmx
from servestatic import ServeStaticASGI
from starlette.types import ASGIApp

PATH = "/static/"


@cache
def _folders() -> dict[str, Path]:
    return {
        "": Path(__file__).with_name("static"),
        "htmx": Path(django_htmx.__file__).parent / "static" / "django_htmx",
    }


@cache
def prefix() -> str:
    """Give a path that changes with the files and is the same on every node, so browsers may cache for good."""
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
