import base64
from pathlib import Path

from afterchat.content import isolated
from afterchat.content.unreadable import Unreadable
from afterchat.schemas.files import Excerpt, Picture

_SCALE_S = 20


def add(result: Excerpt, source: Path, scratch: Path, page: int | None = None) -> None:
    """An image, or a PDF's page, at a size that a model takes."""
    try:
        scaled = isolated.scale(source, scratch / "picture", page, _SCALE_S)
    except Unreadable as error:
        result.notices.append(f"It cannot be shown as an image: {error}.")
        return
    (width, height), (full_width, full_height) = scaled.size, scaled.full_size
    result.picture = Picture(
        media_type=scaled.media_type,
        base64=base64.b64encode((scratch / "picture").read_bytes()).decode(),
        width=width,
        height=height,
        full_width=full_width,
        full_height=full_height,
    )
