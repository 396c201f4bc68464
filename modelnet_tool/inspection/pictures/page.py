"""A web page on which each shape can be turned with the mouse. It needs no network."""

import base64
import html
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from modelnet_tool.inspection.pictures.dots import Dots
from modelnet_tool.inspection.pictures.legend import Legend
from modelnet_tool.model.arrays import Array

_STYLE = """<style>
body { font: 14px sans-serif; text-align: center }
figure { display: inline-block; margin: 8px; vertical-align: top; overflow-wrap: anywhere }
canvas { cursor: grab; touch-action: none }
small { display: block; color: #666 }
ul { padding: 0 }
li { display: inline-block; margin: 2px 8px }
li span { display: inline-block; width: 1em; height: 1em; margin-right: 4px; vertical-align: -2px }
</style>
"""
_SCRIPT = """<script>
const decode = text => Uint8Array.from(atob(text), char => char.charCodeAt(0));

for (const canvas of document.querySelectorAll("canvas")) {
  const stored = new Int16Array(decode(canvas.dataset.points).buffer);
  const points = Float32Array.from(stored, value => value / 32767);
  const colors = decode(canvas.dataset.colors);
  const size = canvas.width;
  // Each point is a square of this many pixels a side: the fewer the points, the larger.
  const dot = Math.max(2, Math.min(7, Math.round(0.8 * size / Math.sqrt(points.length / 3))));
  const half = (size - dot) / 2;
  let azimuth = 0.6;
  let elevation = 0.44;

  function draw() {
    const image = new ImageData(size, size);
    const nearest = new Float32Array(size * size).fill(-2);
    const cosAzimuth = Math.cos(azimuth), sinAzimuth = Math.sin(azimuth);
    const cosElevation = Math.cos(elevation), sinElevation = Math.sin(elevation);
    for (let i = 0; i < points.length; i += 3) {
      const x = points[i], y = points[i + 1], z = points[i + 2];
      const ahead = x * sinAzimuth + z * cosAzimuth;
      const nearness = y * sinElevation + ahead * cosElevation;
      const left = Math.round((1 + x * cosAzimuth - z * sinAzimuth) * half);
      const top = Math.round((1 - y * cosElevation + ahead * sinElevation) * half);
      const light = 0.82 + nearness / 5;
      for (let k = 0; k < dot * dot; k++) {
        const pixel = (top + Math.floor(k / dot)) * size + left + k % dot;
        if (nearness <= nearest[pixel]) continue;
        nearest[pixel] = nearness;
        for (let n = 0; n < 3; n++) image.data[4 * pixel + n] = colors[i + n] * light;
        image.data[4 * pixel + 3] = 255;
      }
    }
    canvas.getContext("2d").putImageData(image, 0, 0);
  }

  canvas.onpointerdown = event => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = event => {
    if (!event.buttons) return;
    azimuth -= event.movementX / 100;
    elevation = Math.max(-1.57, Math.min(1.57, elevation + event.movementY / 100));
    draw();
  };
  draw();
}
</script>
"""


class Tile(NamedTuple):
    """One shape on the page, with the two lines of text under it."""

    title: str
    caption: str
    dots: Dots


def page(title: str, tiles: Iterable[Tile], pixels: int, legend: Legend) -> bytes:
    """The HTML of a page whose tiles are each `pixels` wide."""
    # The legend is complete only once every tile has been made.
    figures = [_figure(tile, pixels) for tile in tiles]
    pieces = [
        f'<!doctype html>\n<meta charset="utf-8"><title>{html.escape(title)}</title>\n',
        _STYLE,
        "<p>Drag a shape to turn it. Up is y, as in a pack.</p>\n",
        _list_of_parts(legend),
        *figures,
        _SCRIPT,
    ]
    return "".join(pieces).encode("utf-8", "replace")


def _figure(tile: Tile, pixels: int) -> str:
    # Coordinates from -1 to 1 are stored as int16, which the script scales back.
    points = _base64(np.rint(tile.dots.points * 32767).astype("<i2"))
    colors = _base64(np.rint(tile.dots.colors * 255).astype(np.uint8))
    return (
        f'<figure style="width: {pixels}px"><canvas width="{pixels}" height="{pixels}" '
        f'data-points="{points}" data-colors="{colors}"></canvas>\n'
        f"<figcaption>{html.escape(tile.title)}<small>{html.escape(tile.caption)}</small>"
        "</figcaption></figure>\n"
    )


def _base64(array: Array) -> str:
    return base64.b64encode(array.tobytes()).decode()


def _list_of_parts(legend: Legend) -> str:
    items = []
    for name, color in legend.entries():
        digits = bytes(round(level * 255) for level in color).hex()
        items.append(f'<li><span style="background: #{digits}"></span>{html.escape(name)}</li>\n')
    if not items:
        return ""
    return f"<ul>\n{''.join(items)}</ul>\n"
