"""Decode a texture's image with Pillow, and give its pixels as arrays."""

import importlib
import io
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.details import Image

if TYPE_CHECKING:
    import PIL.Image

MAX_PIXELS = 16_384 * 16_384
# Pillow's names. TGA has no signature to know it by, so it comes last.
_KINDS = ("Png", "Jpeg", "Bmp", "Gif", "WebP", "Tiff", "Dds", "Avif", "Psd", "Ppm", "Tga")
# More memory than any decoder needs: a fixed amount, and an amount for each pixel.
_DECODER_BYTES = 32 << 20
_DECODER_BYTES_PER_PIXEL = 16
# Images with fewer pixels are within Pillow's own limit, unless a program has lowered it.
_LARGE = 8192 * 8192
_PILLOWS_LIMIT_LOCK = threading.Lock()


class LostImage(Exception):
    """The image is missing, damaged or of an unknown kind. A shape can do without it."""


def decode(image: Image) -> PIL.Image.Image:
    """The decoded image. Raises LostImage, or DataError if it is over the limit."""
    return _load(_open(image))


def decode_if_it_has_alpha(image: Image) -> PIL.Image.Image | None:
    """As `decode`, but None if the image's header shows that it is opaque."""
    opened = _open(image)
    return _load(opened) if opened.has_transparency_data else None


def rows_of_pixels(decoded: PIL.Image.Image, top: int, bottom: int) -> Array:
    """(bottom - top, width, 4) uint8: red, green, blue and a byte that doesn't count."""
    band = decoded.crop((0, top, decoded.width, bottom))
    if band.mode.startswith("I"):
        # Pillow would clip 16-bit grey to 255, and not scale it.
        grey = (np.asarray(band).astype(np.int32).clip(0, 65535) + 128) // 257
        data = grey.astype(np.uint8).repeat(4).tobytes()
    elif band.mode == "RGB":
        data = band.tobytes("raw", "RGBX")
    elif band.mode == "RGBA":
        data = band.tobytes()
    else:
        data = band.convert("RGBA").tobytes()
    return np.frombuffer(data, np.uint8).reshape(band.height, band.width, 4)


def alpha_channel(decoded: PIL.Image.Image) -> Array:
    """(height, width) uint8: the alpha of each pixel."""
    if decoded.mode.startswith("I"):
        # In 16-bit grey, one value may be marked as clear.
        is_opaque = np.asarray(decoded) != decoded.info["transparency"]
        return is_opaque * np.uint8(255)
    if decoded.mode not in ("RGBA", "LA"):
        decoded = decoded.convert("RGBA")
    return np.array(decoded.getchannel("A"))


def _open(image: Image) -> PIL.Image.Image:
    """The image with only its header read."""
    try:
        data = image.read()
    except DataError:
        raise LostImage from None
    # A WebP's decoder takes its memory when it is opened, so its size is needed before that.
    width, height = _size_if_webp(data)
    _require_within_limit(image.name, width, height)
    open_stream = _opener(data)
    with _damage_as_lost(width * height), _without_pillows_limit():
        opened = open_stream(io.BytesIO(data), "")
    _require_within_limit(image.name, opened.width, opened.height)
    if not opened.width or not opened.height:
        raise LostImage
    return opened


def _load(opened: PIL.Image.Image) -> PIL.Image.Image:
    pixel_count = opened.width * opened.height
    limit = _without_pillows_limit() if pixel_count > _LARGE else nullcontext()
    with _damage_as_lost(pixel_count), limit:
        opened.load()
        # A mode that can't be converted shows here, and not in the middle of a look-up.
        rows_of_pixels(opened, 0, 1)
    return opened


def _opener(data: bytes) -> Callable[[io.BytesIO, str], PIL.Image.Image]:
    """Pillow's class for this kind of image. `Image.open` would import far more, to find it."""
    import PIL.Image

    for kind in _KINDS:
        try:
            importlib.import_module(f"PIL.{kind}ImagePlugin")
            opener, accepts = PIL.Image.OPEN[kind.upper()]
        except ModuleNotFoundError, KeyError:
            continue
        if accepts is None or accepts(data[:16]) is True:
            return opener
    raise LostImage


def _size_if_webp(data: bytes) -> tuple[int, int]:
    """The width and height in a WebP's header; 0, 0 for any other image."""
    kind = data[8:16]
    if kind == b"WEBPVP8X":
        size_bits = int.from_bytes(data[24:30], "little")
        return (size_bits & 0xFFFFFF) + 1, (size_bits >> 24) + 1
    if kind == b"WEBPVP8L":
        size_bits = int.from_bytes(data[21:25], "little")
        return (size_bits & 0x3FFF) + 1, (size_bits >> 14 & 0x3FFF) + 1
    if kind == b"WEBPVP8 ":
        size_bits = int.from_bytes(data[26:30], "little")
        return size_bits & 0x3FFF, size_bits >> 16 & 0x3FFF
    return 0, 0


def _require_within_limit(name: str, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise DataError(
            f"its texture {name!r} has {width:,} x {height:,} pixels, over the limit of "
            "16,384 x 16,384; scale the image down"
        )


@contextmanager
def _without_pillows_limit() -> Iterator[None]:
    """Lift Pillow's limit on pixels for a while. It is a global, and lower than our own limit."""
    import PIL.Image

    with _PILLOWS_LIMIT_LOCK:
        usual = PIL.Image.MAX_IMAGE_PIXELS
        PIL.Image.MAX_IMAGE_PIXELS = None
        try:
            yield
        finally:
            PIL.Image.MAX_IMAGE_PIXELS = usual


@contextmanager
def _damage_as_lost(pixel_count: int) -> Iterator[None]:
    """Raise LostImage for a damaged image, which Pillow reports by any kind of exception."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        if "out of memory" in str(error).lower():
            raise MemoryError("while decoding a texture") from error
        # The JPEG and WebP libraries report a lack of memory as broken data. So the image is
        # blamed only if the memory can be had; otherwise this raises MemoryError.
        np.empty(_DECODER_BYTES + _DECODER_BYTES_PER_PIXEL * pixel_count, np.uint8)
        raise LostImage from None
