"""The manual's pictures can be drawn again, the README's by the commands of `make demo`."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
from helpers import ROOT, run
from manual import commands, page, part_names
from PIL import Image


def run_script(monkeypatch, script, *args):
    monkeypatch.setattr(sys, "argv", [script, *args])
    runpy.run_path(str(ROOT / script), run_name="__main__")


def test_the_pictures_of_sampling_are_drawn(monkeypatch):
    run_script(monkeypatch, "docs/draw_figures.py", ".")
    drawn = {path.name for path in Path().glob("*.png")}
    assert drawn == {path.name for path in ROOT.glob("docs/*.png")} - {"tasks.png"}


def test_the_demo_draws_the_readmes_picture(monkeypatch):
    (script,) = re.findall(r"^demo:.*\n((?:\t.*\n)+)", page("Makefile"), re.MULTILINE)
    for program, *args in commands(script):
        if program == "$(BIN)/python":
            run_script(monkeypatch, *args)
        elif program == "$(BIN)/modelnet-tool":
            run(*args)
    assert {"floor", "wall", "chair", "sofa"} < set(part_names("demo/scenes"))
    # Small copies, since fonts and smoothing differ between releases of matplotlib.
    drawn, stored = (
        np.array(Image.open(path).convert("RGB").resize((44, 31)), float)
        for path in ("demo/tasks.png", ROOT / "docs/tasks.png")
    )
    assert np.abs(drawn - stored).max() < 30
