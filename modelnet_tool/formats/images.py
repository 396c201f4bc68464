"""Decode a texture, and look up colours in it."""

import importlib
import io
import math
from typing import Any

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.kernels.compiled import helper, kernel, signed
from modelnet_tool.model.arrays import Array

MAX_PIXELS = 16_384 * 16_384
WRAPS = ("repeat", "clamp", "mirror")
_CLAMP, _MIRROR = WRAPS.index("clamp"), WRAPS.index("mirror")
# Pillow's names. TGA has no signature to know it by, so it comes last.
_KINDS = ("Png", "Jpeg", "Bmp", "Gif", "WebP", "Tiff", "Dds", "Avif", "Psd", "Ppm", "Tga")
# Pixels leave Pillow in bands of about this many, so that a large image is never held twice.
_BAND = 1 << 16


def look_up(data: bytes, uvs: Array, wraps: Array, levels: Array) -> Array:
    """(n, 3) float64 colours of an encoded image, filtered bilinearly. Raises DataError.

    uvs: (n, 2) finite float64, from the top left corner.
    wraps: (n, 2) uint8 places in WRAPS. levels: (256,) float64, the value of each byte.
    """
    image = _decode(data)
    width, height = image.size
    columns, rows = np.empty((2, len(uvs), 2), np.int32)
    shares = np.empty((len(uvs), 2))
    _neighbours(uvs, wraps, width, height, columns, rows, shares)

    step = max(_BAND // width, 1)
    bands = rows.ravel() // step
    order = np.argsort(bands.astype(np.uint16) if height < step << 16 else bands, kind="stable")
    counts = np.bincount(bands)
    ends, texels = counts.cumsum(), np.empty((2 * len(uvs), 2, 3), np.uint8)
    for band in np.flatnonzero(counts).tolist():
        top = band * step
        pixels = _pixels(image.crop((0, top, width, min(top + step, height))))
        _gather(pixels, top, order[ends[band] - counts[band] : ends[band]], columns, rows, texels)
    colors = np.empty((len(uvs), 3))
    _blend(texels, shares, levels, colors)
    return colors


def _decode(data: bytes) -> Any:
    """`Image.open` would refuse what is within our limit, unless a global setting were changed."""
    from PIL import Image

    for kind in _KINDS:
        try:
            importlib.import_module(f"PIL.{kind}ImagePlugin")
            factory, accept = Image.OPEN[kind.upper()]
        except (ImportError, KeyError):
            continue
        if accept is None or accept(data[:16]) is True:
            break
    try:
        image = factory(io.BytesIO(data), "")
        if 0 < image.width * image.height <= MAX_PIXELS:
            image.load()
            _pixels(image.crop((0, 0, 1, 1)))
            return image
    # Pillow reports a damaged image with whatever exception its parser happens to meet.
    except Exception:
        raise DataError("the image is damaged, or of an unknown kind") from None
    raise DataError("the image has more than 16,384 x 16,384 pixels")


def _pixels(image: Any) -> Array:
    """(h, w, 4) uint8: red, green, blue and a byte that doesn't count."""
    if image.mode.startswith("I"):
        # Pillow would clip 16-bit grey to 255, and not scale it.
        grey = (np.asarray(image).astype(np.int32).clip(0, 65535) + 128) // 257
        data = grey.astype(np.uint8).repeat(4).tobytes()
    elif image.mode == "RGB":
        data = image.tobytes("raw", "RGBX")
    else:
        data = (image if image.mode == "RGBA" else image.convert("RGBA")).tobytes()
    return np.frombuffer(data, np.uint8).reshape(image.height, image.width, 4)


@helper
def _pair(place: float, size: int, wrap: int) -> tuple[int, int, float]:
    """The two texels on either side of a coordinate, and the share of the second."""
    if wrap == _MIRROR:
        place = 1 - abs(place - 2 * np.floor(place / 2) - 1)
    elif wrap != _CLAMP:
        place -= np.floor(place)
    place = min(max(place, 0.0), 1.0) * size - 0.5
    low = signed(math.floor(place))
    before, after = (0, size - 1) if wrap in (_CLAMP, _MIRROR) else (size - 1, 0)
    return low if low >= 0 else before, low + 1 if low + 1 < size else after, place - low


@kernel
def _neighbours(
    uvs: Array, wraps: Array, width: int, height: int, columns: Array, rows: Array, shares: Array
) -> None:
    for i in range(len(uvs)):
        columns[i, 0], columns[i, 1], shares[i, 0] = _pair(uvs[i, 0], width, wraps[i, 0])
        rows[i, 0], rows[i, 1], shares[i, 1] = _pair(uvs[i, 1], height, wraps[i, 1])


@kernel
def _gather(
    pixels: Array, top: int, wanted: Array, columns: Array, rows: Array, texels: Array
) -> None:
    """Point i's upper two texels are number 2 i, and its lower two are number 2 i + 1."""
    for pair in wanted:
        i = pair >> 1
        for side in range(2):
            for k in range(3):
                texels[pair, side, k] = pixels[rows[i, pair & 1] - top, columns[i, side], k]


@kernel
def _blend(texels: Array, shares: Array, levels: Array, colors: Array) -> None:
    for i in range(len(colors)):
        for k in range(3):
            upper, lower = levels[texels[2 * i, 0, k]], levels[texels[2 * i + 1, 0, k]]
            upper += shares[i, 0] * (levels[texels[2 * i, 1, k]] - upper)
            lower += shares[i, 0] * (levels[texels[2 * i + 1, 1, k]] - lower)
            colors[i, k] = upper + shares[i, 1] * (lower - upper)
