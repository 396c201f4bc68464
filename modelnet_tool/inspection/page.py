"""Write shapes as a web page on which each can be turned with the mouse. It needs no network."""

import base64
import html
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from modelnet_tool.model.arrays import Array
from modelnet_tool.storage.disk import writing_to

_HEAD = """<!doctype html>
<meta charset="utf-8"><title>{}</title>
<style>
body {{ font: 14px sans-serif; text-align: center }}
figure {{ display: inline-block; margin: 8px; vertical-align: top; overflow-wrap: anywhere }}
canvas {{ cursor: grab; touch-action: none }}
small {{ display: block; color: #666 }}
</style>
<p>Drag a shape to turn it. Up is y, as in a pack.</p>
"""
_SCRIPT = """<script>
for (const canvas of document.querySelectorAll("canvas")) {
  const bytes = text => Uint8Array.from(atob(text), char => char.charCodeAt(0));
  const points = new Int16Array(bytes(canvas.dataset.points).buffer);
  const colors = bytes(canvas.dataset.colors), size = canvas.width;
  const dot = Math.max(2, Math.min(7, Math.round(0.8 * size / Math.sqrt(points.length / 3))));
  let turn = 0.6, lift = 0.44;
  function draw() {
    const image = new ImageData(size, size), depths = new Float32Array(size * size).fill(-2);
    const [a, b, c, d] = [Math.cos(turn), Math.sin(turn), Math.cos(lift), Math.sin(lift)];
    for (let i = 0; i < points.length; i += 3) {
      const x = points[i] / 32767, y = points[i + 1] / 32767, z = points[i + 2] / 32767;
      const ahead = x * b + z * a, depth = y * d + ahead * c, half = (size - dot) / 2;
      const left = Math.round((1 + x * a - z * b) * half);
      const top = Math.round((1 - y * c + ahead * d) * half);
      for (let k = 0; k < dot * dot; k++) {
        const pixel = (top + Math.floor(k / dot)) * size + left + k % dot;
        if (depth <= depths[pixel]) continue;
        depths[pixel] = depth;
        for (let n = 0; n < 3; n++) image.data[4 * pixel + n] = colors[i + n] * (0.82 + depth / 5);
        image.data[4 * pixel + 3] = 255;
      }
    }
    canvas.getContext("2d").putImageData(image, 0, 0);
  }
  canvas.onpointerdown = event => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = event => {
    if (!event.buttons) return;
    turn -= event.movementX / 100;
    lift = Math.max(-1.57, Math.min(1.57, lift + event.movementY / 100));
    draw();
  };
  draw();
}
</script>
"""


def write_page(path: Path, tiles: Iterable[tuple[str, str, Array, Array]], pixels: int) -> None:
    """A tile is a title, a caption, (n, 3) points in the unit sphere and colours in 0 to 1."""
    parts = [_HEAD.format(html.escape(path.stem))]
    for title, caption, points, colors in tiles:
        numbers = (np.rint(points * 32767).astype("<i2"), np.rint(colors * 255).astype(np.uint8))
        places, paint = (base64.b64encode(array.tobytes()).decode() for array in numbers)
        parts.append(
            f'<figure style="width: {pixels}px"><canvas width="{pixels}" height="{pixels}" '
            f'data-points="{places}" data-colors="{paint}"></canvas>\n<figcaption>'
            f"{html.escape(title)}<small>{html.escape(caption)}</small></figcaption></figure>\n"
        )
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes("".join([*parts, _SCRIPT]).encode("utf-8", "replace"))
