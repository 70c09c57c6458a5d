"""Reading the files that a caller names."""

from pathlib import Path

from afterchat.errors import Refused

IMPORT_BYTES = 256 * 1024 * 1024
_USUAL_PLACES = ("issues.jsonl", ".beads/issues.jsonl")


def read_import(path: Path) -> bytes:
    try:
        if path.is_dir():
            inside = next((path / place for place in _USUAL_PLACES if (path / place).is_file()), None)
            if inside is None:
                raise Refused(f"The folder {path} has neither {' nor '.join(_USUAL_PLACES)}. Give the file's own path.")
            path = inside
        # A pipe or a device has no size, so the read is bounded too.
        if path.stat().st_size <= IMPORT_BYTES:
            with path.open("rb") as file:
                if len(content := file.read(IMPORT_BYTES + 1)) <= IMPORT_BYTES:
                    return content
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    raise Refused(f"{path} is over the limit of 256 MB for an import. Split it by lines, and import each part.")
