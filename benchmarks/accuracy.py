"""Score a PointNet that was trained on the official shards, on our packs of a ModelNet's test set.

The checkpoint is the learning3d project's classifier, a PointNet without T-nets. Needs torch.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

import modelnet_tool
from modelnet_tool.sources.selection import open_source

CLASSES = """airplane bathtub bed bench bookshelf bottle bowl car chair cone cup curtain desk door
dresser flower_pot glass_box guitar keyboard lamp laptop mantel monitor night_stand person piano
plant radio range_hood sink sofa stairs stool table tent toilet tv_stand vase wardrobe xbox"""
PACKS = {
    "our defaults": {},
    "`--surface visible`": {"surface": "visible"},
    "`--method area`": {"method": "area"},
    "`--center box`": {"center": "box"},
    "`--axes x,z,-y` (no mirror)": {"axes": "x,z,-y"},
    "`--axes x,y,z`": {"axes": "x,y,z"},
    "`--method vertex`": {"method": "vertex"},
}


def classify(weights, clouds):
    """(b, 1024, 3) points give (b,) labels."""

    def layer(values, name, norm=None):
        values = functional.linear(
            values, weights[f"{name}.weight"].flatten(1), weights[f"{name}.bias"]
        )
        if not norm:
            return values
        numbers = (
            weights[f"{norm}.{k}"] for k in ("running_mean", "running_var", "weight", "bias")
        )
        return functional.batch_norm(values.flatten(0, -2), *numbers).view_as(values).relu()

    values = torch.from_numpy(clouds)
    for k in range(1, 6):
        values = layer(values, f"feature_model.conv{k}", f"feature_model.bn{k}")
    values = layer(layer(values.amax(dim=1), "linear1", "bn1"), "linear2", "bn2")
    return layer(values, "linear3").argmax(dim=1).numpy()


def main(source, checkpoint, work):
    weights = torch.load(checkpoint, map_location="cpu", weights_only=True)
    training = work / "training.txt"
    training.write_text("\n".join(e.id for e in open_source(source).entries if e.split != "test"))
    print("| pack | test shapes | PointNet, % |\n|---|--:|--:|")
    for name, options in PACKS.items():
        modelnet_tool.pack(source, work / "out", exclude=training, overwrite=True, **options)
        test = modelnet_tool.load_split(work / "out", "test", names=True)
        batches = np.array_split(test["data"][:, :1024], len(test["data"]) // 32 + 1)
        guesses = np.concatenate([classify(weights, batch) for batch in batches])
        right = np.array(CLASSES.split())[guesses] == test["class_name"]
        print(f"| {name} | {len(right):,} | {100 * right.mean():.1f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="a folder or zip of ModelNet10 or ModelNet40")
    parser.add_argument("checkpoint", help="learning3d's pretrained classifier, a .t7 file")
    with tempfile.TemporaryDirectory() as folder:
        main(**vars(parser.parse_args()), work=Path(folder))
