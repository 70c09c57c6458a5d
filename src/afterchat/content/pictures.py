"""An image, or a PDF's page, at a size that every model takes. This runs in the child process."""

import io
from contextlib import closing
from pathlib import Path

from PIL import Image, ImageOps, UnidentifiedImageError

from afterchat.content import media
from afterchat.content.unreadable import Unreadable
from afterchat.domain import limits

# Pillow refuses twice this, which is as much as fits in the child's memory.
Image.MAX_IMAGE_PIXELS = 125_000_000
_FORMATS = [media_type.removeprefix("image/").upper() for media_type in media.PICTURES]


def scale(source: Path, target: Path, page: int | None) -> tuple[str, tuple[int, int], tuple[int, int]]:
    """Write the scaled picture. Return its media type, its size and the original's size."""
    image = _render(source, page) if page else _opened(source)
    is_photo = image.format == "JPEG"
    full_size = image.size
    if image.mode.startswith("I;16"):
        image = image.convert("I").point(lambda level: level / 256)
    if image.mode not in ("RGB", "L", "RGBA", "CMYK"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((limits.PICTURE_PIXELS, limits.PICTURE_PIXELS))
    scaled = image.size
    image = ImageOps.exif_transpose(image)
    full_size = full_size if image.size == scaled else (full_size[1], full_size[0])
    # Clients show what is transparent as black, and most ink is black.
    image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    while True:
        for kind in ("JPEG",) if is_photo else ("PNG", "JPEG"):
            encoded = io.BytesIO()
            image.save(encoded, kind, quality=85)
            if encoded.tell() <= limits.PICTURE_BYTES:
                target.write_bytes(encoded.getvalue())
                return f"image/{kind.lower()}", image.size, full_size
        image.thumbnail((max(image.size) * 3 // 4,) * 2)


def _opened(source: Path) -> Image.Image:
    try:
        return Image.open(source, formats=_FORMATS)
    except UnidentifiedImageError:
        # Pillow's own message has the file's path in the store.
        raise Unreadable("it is cut short or damaged (its header cannot be read)") from None
    except Image.DecompressionBombError:
        raise Unreadable("it has too many pixels to be scaled. Download it instead") from None


def _render(source: Path, number: int) -> Image.Image:
    from afterchat.content import pdf

    with source.open("rb") as stream, closing(pdf.opened(stream)) as document:
        page = document[number - 1]
        picture: Image.Image = page.render(scale=limits.PICTURE_PIXELS / max(page.get_size())).to_pil()
        return picture.copy()
