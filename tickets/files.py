"""Attachments. Their type is read from their bytes, never taken from the sender."""

import io
from dataclasses import dataclass

from PIL import Image, ImageOps
from pillow_heif import register_heif_opener

from core.text import one_line
from tickets.models import Attachment, Message

# Browsers show these without running anything. SVG is not among them.
SAFE_IMAGES = ("JPEG", "PNG", "GIF", "WEBP")
# Most browsers cannot display this format, so it is converted for them.
HEIF = "image/heif"
IMAGE_FORMATS = (*SAFE_IMAGES, "HEIF")
# libheif reports damage as EOFError and RuntimeError too.
IMAGE_ERRORS = (
    OSError,
    ValueError,
    SyntaxError,
    EOFError,
    RuntimeError,
    Image.DecompressionBombError,
)
MOST_PIXELS = 60_000_000
PDF, OTHER = "application/pdf", "application/octet-stream"

register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


@dataclass(frozen=True)
class File:
    name: str
    content: bytes


def attach(message: Message, files: tuple[File, ...]) -> None:
    Attachment.objects.bulk_create(
        Attachment(
            message=message,
            name=one_line(file.name.replace("/", "_").replace("\\", "_"), 150) or "attachment",
            content_type=_content_type(file.content),
            size=len(file.content),
            content=file.content,
        )
        for file in files
    )


def convert_to_jpeg(content: bytes | memoryview, *, max_side: int) -> bytes:
    """Return an upright JPEG of at most `max_side` pixels a side, without metadata such as GPS.

    Raises one of IMAGE_ERRORS if `content` cannot be decoded.
    """
    with Image.open(io.BytesIO(content), formats=IMAGE_FORMATS) as image:
        if image.width * image.height > MOST_PIXELS:
            raise ValueError(f"The image has more than {MOST_PIXELS:,} pixels.")
        image.thumbnail((max_side, max_side))
        upright = ImageOps.exif_transpose(image).convert("RGBA")
    on_white = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
    jpeg = io.BytesIO()
    on_white.convert("RGB").save(jpeg, "JPEG", quality=85)
    return jpeg.getvalue()


def _content_type(content: bytes) -> str:
    if content.startswith(b"%PDF-"):
        return PDF
    try:
        with Image.open(io.BytesIO(content), formats=IMAGE_FORMATS) as image:
            # Phones save JPEGs with a second picture inside, which Pillow calls MPO.
            kind = "jpeg" if image.format == "MPO" else str(image.format).lower()
            return f"image/{kind}" if image.width * image.height <= MOST_PIXELS else OTHER
    except IMAGE_ERRORS:
        return OTHER
