"""Kill `pack` with SIGKILL at random moments, in fresh runs and in overwrites.

After each kill, every shard in OUT must be whole and of one run, and the same command must then
give the bytes of an undisturbed run.
"""

import argparse
import random
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from harness import TOOL, remove, run


def files(folder, pattern="[!.]*"):
    return {path.name: path.read_bytes() for path in folder.glob(pattern)}


def main(source, kills, seed, work):
    def command(out, *flags):
        return [*TOOL, "pack", source, out, "--shard-size", "64", "--list-prefix", "p", *flags]

    run(command(work / "old", "--seed", "1", "--shard-size", "50"))
    seconds = run(command(work / "new"))
    old, new, out = files(work / "old"), files(work / "new"), work / "out"
    rng, states = random.Random(seed), Counter()
    while states.total() < kills:
        remove(out)
        flags = ["--overwrite"] * (states.total() % 2)
        if flags:
            shutil.copytree(work / "old", out)
        process = subprocess.Popen(command(out, "--quiet", *flags))
        if rng.random() < 0.7:
            time.sleep(rng.uniform(0, seconds))
        else:
            # Publishing is so short that chance alone would never hit it.
            while process.poll() is None and not (out / ".modelnet-tool/publishing.json").exists():
                pass
            time.sleep(rng.uniform(0, 0.004))
        process.kill()
        if process.wait() == 0:
            continue

        found = files(out)
        if not (found.items() <= old.items() or found.items() <= new.items()):
            raise SystemExit("OUT holds a torn file, or a mix of two runs")
        if "manifest.json" in found and found not in (old, new):
            raise SystemExit("OUT has a manifest, but is not whole")
        state = (
            "old" if found == old else "new" if found == new else "partial" if found else "empty"
        )
        states[state] += 1
        run(command(out, *(flags if state == "old" else [])))
        if files(out) != new:
            raise SystemExit("the rerun gave other bytes")
    print(f"{kills} kills, each resumed to identical bytes. OUT was left: {dict(states)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    with tempfile.TemporaryDirectory() as folder:
        main(**vars(parser.parse_args()), work=Path(folder))
