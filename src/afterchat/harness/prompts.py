"""Prompts and rubrics. The repository's own come first, then the user's, then ours."""

import tomllib
from pathlib import Path
from string import Template

from platformdirs import user_config_path
from pydantic import Field

from afterchat.content import encodings
from afterchat.errors import AfterchatError, Invalid, Refused
from afterchat.schemas import scores
from afterchat.schemas.base import Args

NAMES = ("plan", "propose", "amend", "build", "review")
FOLDER = Path(".afterchat", "harness")
_OURS = Path(__file__).with_name("defaults")
_MOST_BYTES = 1024**2


class _Written(scores.Dimension):
    asks: str = ""
    examples: dict[int, str] = {}


class _Rubric(Args):
    dimension: list[_Written] = Field(min_length=1)


def _read(top: Path, name: str) -> str | None:
    folders = (top / FOLDER, user_config_path("afterchat", appauthor=False) / "harness", _OURS)
    return next((_text(folder / name) for folder in folders if (folder / name).is_file()), None)


def _text(file: Path) -> str:
    try:
        if file.stat().st_size > _MOST_BYTES:
            raise Refused("it is over 1 MB")
        with file.open("rb") as stream:
            if not (encoding := encodings.detect(stream)):
                raise Refused("it is not text")
        return file.read_text(encoding, errors="replace")
    except (OSError, AfterchatError) as error:
        raise Refused(f"{file} cannot be read: {error}. Fix or remove the file.") from None


def prompts(top: Path) -> dict[str, str]:
    return {name: _read(top, f"{name}.md") or "" for name in NAMES}


def filled(prompt: str, **values: object) -> str:
    """Fill in a prompt in one pass, so that a task's own dollar signs stay as they are."""
    return Template(prompt).safe_substitute(values)


def rubric(top: Path, names: list[str]) -> tuple[list[scores.Dimension], str]:
    """The rubrics' dimensions, and their text for the reviewer. The last rubric to name a dimension defines it."""
    written = {one.name: one for name in names if name != "none" for one in _dimensions(top, name)}.values()
    if len(written) > scores.MOST_DIMENSIONS:
        raise Invalid(f"A review has at most {scores.MOST_DIMENSIONS} dimensions. Use fewer.")
    lines = []
    for one in written:
        lines.append(f"- {one.name} (weight {one.weight}, pass mark {one.pass_mark}): {one.asks}")
        lines += [f"  - {score}: {example}" for score, example in sorted(one.examples.items())]
    dimensions = [scores.Dimension(name=one.name, weight=one.weight, pass_mark=one.pass_mark) for one in written]
    return dimensions, "\n".join(lines)


def _dimensions(top: Path, name: str) -> list[_Written]:
    text = _text(Path(name)) if name.lower().endswith(".toml") else _read(top, f"{name}.toml")
    if text is None:
        raise Invalid(f"No rubric is named {name}. Use product, design, none, or the path of a .toml file.")
    try:
        return _Rubric.parse(tomllib.loads(text)).dimension
    except (tomllib.TOMLDecodeError, RecursionError, Invalid) as error:
        raise Invalid(f"The rubric {name} is not valid: {error} `afterchat harness prompts` writes examples.") from None


def write_defaults(top: Path) -> list[Path]:
    """Copy in the default prompts and rubrics that the repository does not have yet."""
    missing = [file for file in sorted(_OURS.iterdir()) if not (top / FOLDER / file.name).exists()]
    try:
        (top / FOLDER).mkdir(parents=True, exist_ok=True)
        for file in missing:
            (top / FOLDER / file.name).write_bytes(file.read_bytes())
    except OSError as error:
        raise Refused(f"{top / FOLDER} cannot be written: {error.strerror}.") from None
    return [FOLDER / file.name for file in missing]
