"""Time every interface beside its fastest peer, and print the table of docs/performance.md."""

import argparse
import compileall
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import checks
import h5py
import numpy as np
import scene_peer
from functions import FunctionBench
from harness import (
    PEERS,
    SCAN_PEER,
    TOOL,
    medians,
    peak_memory,
    print_header,
    print_limit,
    print_ratio,
    remove,
    run,
)

import modelnet_tool
from modelnet_tool.execution.cores import usable_cores

SCENE_PEER = [sys.executable, scene_peer.__file__]
WITH_EMBREE = "the baseline with Embree"
# Runs `pack`, and prints the CPU seconds of its serial work, and of what runs beside that:
# the workers, and the threads that sum and sync finished shards.
SHARES = """
import os, sys, time, h5py
from modelnet_tool import pack
from modelnet_tool.storage.staging import Staging
def seal(*args, original=Staging.seal):
    started = time.thread_time()
    record = original(*args)
    sealing.append(time.thread_time() - started)
    return record
Staging.seal, sealing, imports = seal, [], time.process_time()
pack(sys.argv[1], sys.argv[2], workers=2)
print(time.process_time() - imports - sum(sealing), sum([*os.times()[2:4], *sealing]))
"""


class Bench(FunctionBench):
    def __init__(self, args, work):
        super().__init__(args.source, work, args.meshes)
        self.out, self.repeats, self.args = work / "out", args.repeats, args

    def timer(self, command, check=None):
        def timer():
            seconds = run(command, self.out)
            if check:
                check(self.out)
            return seconds

        return timer

    def tool(self, command, source, *flags, check=None):
        return self.timer([*TOOL, command, source, self.out, *flags], check)

    def peer(self, job, source, check):
        return self.timer([*PEERS, job, source, self.out, usable_cores()], check)

    def pack(self):
        source, files = self.large
        check = partial(checks.check_shards, files=files)
        with zipfile.ZipFile(
            archive := self.work / "large.zip", "w", zipfile.ZIP_DEFLATED
        ) as zipped:
            for path in files:
                zipped.write(path, path.relative_to(self.work))
        outward, peer, winding, default, unzipped, visible = medians(
            self.repeats,
            self.peer("outward", source, check),
            self.peer("shards", source, check),
            self.tool("pack", source, "--normals", "winding", check=check),
            self.tool("pack", source, check=check),
            self.tool("pack", archive, check=check),
            self.tool("pack", source, "--surface", "visible", check=check),
        )
        print_ratio(f"`pack`, {len(files):,} meshes", WITH_EMBREE, default, outward, faster=10)
        print_ratio("the same with `--normals winding`", "the baseline", winding, peer, faster=10)
        for side, share in zip(("our", "its"), checks.outward_shares(self.some), strict=True):
            print_limit(f"{side} normals that don't face outward", 100 * (1 - share), 0.5, "%")
        print_ratio("`pack` from a zip", "from the folder", unzipped, default, slower=1.4)
        print_ratio("`pack --surface visible`", "`pack`", visible, default, slower=2.5)

    def tail(self):
        source, files = self.heavy
        check = partial(checks.check_shards, files=files)
        outward, peer, winding, default, visible = medians(
            self.repeats,
            self.peer("outward", source, check),
            self.peer("shards", source, check),
            self.tool("pack", source, "--normals", "winding", check=check),
            self.tool("pack", source, check=check),
            self.tool("pack", source, "--surface", "visible", check=check),
        )
        faces = np.mean(
            [int(path.read_bytes()[:40].split()[2]) for path in files[: len(self.meshes)]]
        )
        work = f"`pack`, {len(files):,} meshes with a mean of {faces:,.0f} faces, up to a million"
        print_ratio(work, WITH_EMBREE, default, outward, faster=10)
        print_ratio("the same with `--normals winding`", "the baseline", winding, peer, faster=10)
        print_ratio("the same with `--surface visible`", "`pack`", visible, default, slower=2.5)
        remove(self.out)
        memory = peak_memory([*TOOL, "pack", source, self.out, "--workers", 2, "--quiet"])
        # Each worker may hold the largest file, and its vertices and faces.
        in_flight = 2 * 2 * max(path.stat().st_size for path in files) / 1e6
        print_limit("its peak memory on 2 workers", memory, round(500 + in_flight), " MB")

    def colors(self):
        for suffix, folder, count, target in (
            (".glb", self.args.glb, 400, 3),
            (".obj", self.args.obj, 500, 4),
        ):
            source, files = self.painted(folder, suffix, count)
            check = partial(checks.check_colored, files=files, means={})
            ours = self.tool(
                "pack",
                source,
                "--layout",
                "npy",
                "--colors",
                "--pattern",
                "{class}/{name}/**/*" + suffix,
                check=check,
            )
            times = medians(self.repeats, ours, self.peer(suffix[1:], source, check))
            work = f"`pack --layout npy --colors`, {count} {suffix[1:].upper()} files"
            print_ratio(work, "trimesh, Pillow and fpsample", *times, faster=target)

    def packs(self):
        source, files = self.large
        run([*TOOL, "pack", source, shards := self.work / "shards"], shards)
        check = partial(checks.check_shards, files=files, count=1024)
        ours = self.tool("pack", shards, "--points", 1024, check=check)
        times = medians(self.repeats, ours, self.peer("thin", shards, check))
        print_ratio("`pack --points 1024` from a pack", "h5py and fpsample", *times, faster=3)

        def with_h5py(folder):
            parts = {}
            for path in sorted(folder.glob("ply_data_train*.h5")):
                with h5py.File(path) as file:
                    for name in file:
                        parts.setdefault(name, []).append(file[name][:])
            return {name: np.concatenate(own) for name, own in parts.items()}

        loaded, theirs = modelnet_tool.load_split(shards), with_h5py(shards)
        checks.require(all((loaded[name] == theirs[name]).all() for name in theirs), "load_split")
        self.beside_fastest(
            "`load_split`", modelnet_tool.load_split, {"h5py": with_h5py}, [shards], 2
        )

    def scaling(self):
        sources = {"OFF": self.large}
        for name in ("PLY", "GLB"):
            sources[name] = self.linked(name, self.converted(f".{name.lower()}"), self.count)
        for name, (source, files) in sources.items():
            check = partial(checks.check_shards, files=files)
            timers = (self.tool("pack", source, "--workers", n, check=check) for n in (2, 1))
            times = medians(self.repeats, *timers)
            print_ratio(f"`pack` on 2 workers, from {name}", "on 1", *times, faster=1.7)

    def scans(self):
        for what, (source, files) in (("meshes", self.large), ("with a long tail", self.heavy)):
            check = partial(checks.check_scans, files=files)
            ours = self.tool("pack", source, "--layout", "pcn", check=check)
            ours()
            peer = self.timer([*SCAN_PEER, source, self.out, usable_cores()], check)
            times = medians(self.repeats, ours, peer)
            work = f"`pack --layout pcn`, {len(files):,} {what}"
            print_ratio(work, "point-cloud-utils' ray caster", *times, faster=10)

    def scenes(self):
        scene_peer.write_tiles(source := self.work / "tiles")
        for layout, flags, check, target in (
            ("pointcept", ["--voxel", scene_peer.VOXEL], checks.check_pointcept, 1.5),
            ("blocks", ["--block", scene_peer.BLOCK], checks.check_blocks, 4),
        ):
            check = partial(check, source=source, sizes=set())
            ours = self.tool("pack", source, "--layout", layout, "--colors", *flags, check=check)
            peer = self.timer([*SCENE_PEER, layout, source, self.out, usable_cores()], check)
            ours()
            times = medians(self.repeats, ours, peer)
            work = f"`pack --layout {layout} {flags[0]} {flags[1]}`, 4 tiles of 5 million points"
            print_ratio(work, "laspy, numpy and h5py", *times, faster=target)

    def text(self):
        source, files = self.small
        check, flags = (
            partial(checks.check_text, files=files),
            ["--surface", "all", "--normals", "winding"],
        )
        ours = self.tool("pack", source, "--layout", "text", *flags, check=check)
        default = self.tool("pack", source, "--layout", "text", check=check)
        peer, usual, mine = medians(self.repeats, self.peer("text", source, check), default, ours)
        work = f"`pack --layout text {' '.join(flags)}`, {len(files):,} meshes"
        print_ratio(work, "the baseline with `np.savetxt`", mine, peer, faster=8)

        print_ratio("`pack --layout text`", "the row above", usual, mine, slower=3)
        clouds = self.out.rename(self.work / "clouds")
        check = partial(checks.check_shards, files=sorted(clouds.glob("*/*.txt")))
        times = medians(
            self.repeats, self.tool("pack", clouds, check=check), self.peer("clouds", clouds, check)
        )
        print_ratio(
            "`pack` from those text clouds", "`np.loadtxt`, fpsample, h5py", *times, faster=3
        )

    def commands(self):
        source, files = self.large

        def is_whole(out):
            report = json.loads(
                subprocess.check_output([*TOOL, "inspect", out, "--json", "--quiet"])
            )
            checks.require(report["shapes"] == len(files), f"{out}: not every shape is there")

        packing, *others = medians(
            self.repeats,
            self.tool("pack", source),
            self.tool("sample", source, check=is_whole),
            self.tool("normalize", source, check=is_whole),
            self.timer([*TOOL, "inspect", source]),
        )
        for name, seconds in zip(("sample", "normalize", "inspect"), others, strict=True):
            print_ratio(f"`{name}` on the whole source", "our `pack`", seconds, packing, slower=1)

    def start(self):
        mesh = sorted(self.meshes, key=lambda path: path.stat().st_size)[len(self.meshes) // 2]
        out = self.work / "one.npz"

        def one(command):
            seconds = run([*command, mesh, out], out)
            checks.check_npz(out, mesh)
            return seconds

        times = medians(11, partial(one, [*TOOL, "sample"]), partial(one, [*PEERS, "one"]))
        print_ratio("`sample` of one mesh, start to exit", "trimesh and fpsample", *times, slower=1)
        bare = [sys.executable, "-c", "import click"]
        times = medians(21, partial(run, [*TOOL, "--help"]), partial(run, bare))
        print_ratio("`--help`", '`python -c "import click"`', *times, slower=2)

    def first_run(self, source, *flags):
        """The seconds of a `pack` that finds no compiled code."""
        remove(cache := self.work / "cache")
        cold = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
        return run([*TOOL, "pack", source, self.out, *flags], self.out, cold)

    def first(self):
        few, _ = self.linked("few", self.some[:101], 101)
        painted, _ = self.painted(self.args.obj, ".obj", 32, "few-painted")
        for source, flags, target in (
            (few, [], 3.3),
            (few, ["--layout", "text"], 4.5),
            (painted, ["--colors", "--pattern", "{class}/{name}/**/*.obj"], 4.5),
            (few, ["--layout", "pcn"], 4.5),
        ):
            run([*TOOL, "pack", source, self.out, *flags], self.out)
            timers = partial(self.first_run, source, *flags), self.tool("pack", source, *flags)
            cold, warm = medians(self.repeats, *timers)
            command = " ".join(["pack", *flags[: 1 if "--colors" in flags else 2]])
            print_limit(f"compiling, on the first `{command}`", cold - warm, target, " s")
        for source, files in (self.linked("hundred", self.some[:101], 101), self.large):
            peer = self.peer("outward", source, None)
            times = medians(self.repeats, partial(self.first_run, source), peer)
            print_ratio(f"the first `pack`, {len(files):,} meshes", WITH_EMBREE, *times, faster=1)

    def limits(self):
        remove(self.out)
        memory = peak_memory([*TOOL, "pack", self.large[0], self.out, "--workers", 2, "--quiet"])
        print_limit("peak memory of `pack` on 2 workers", memory, 500, " MB")

        shard, copy = self.out / "ply_data_train0.h5", self.work / "gzip4.h5"
        with h5py.File(shard) as ours, h5py.File(copy, "w") as theirs:
            for name, dataset in ours.items():
                options = {"chunks": dataset.chunks, "compression": 4} if dataset.chunks else {}
                theirs.create_dataset(name, data=dataset[:], **options)
        print_limit(
            "shard size above h5py's gzip 4",
            100 * (shard.stat().st_size / copy.stat().st_size - 1),
            3,
            "%",
        )

        def shares():
            remove(self.out)
            printed = subprocess.check_output(
                [sys.executable, "-c", SHARES, self.large[0], self.out]
            )
            serial, parallel = map(float, printed.split())
            return 100 * serial / (serial + parallel)

        print_limit(
            "serial share of CPU time, after imports", *medians(self.repeats, shares), 2.5, "%"
        )


PARTS = ("pack", "tail", "text", "colors", "scans", "scenes", "packs", "scaling", "reading")
PARTS += ("fps", "commands", "start", "first", "limits")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "source", nargs="?", help="a folder or zip of OFF meshes; else generated ones"
    )
    parser.add_argument("--meshes", type=int, default=4000, help="the least number to pack")
    parser.add_argument("--glb", type=Path, help="a folder of Objaverse's models; else generated")
    parser.add_argument("--obj", type=Path, help="a folder of ShapeNetCore's; else generated")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    args = parser.parse_args()
    # An installed package has its byte code, as the peers do.
    compileall.compile_dir(Path(modelnet_tool.__file__).parent, quiet=1)
    # point-cloud-utils chatters from C++ as it reads. Only Python's errors get through.
    sys.stderr = os.fdopen(os.dup(2), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args, Path(folder))
        for flags in (["pack"], ["pack", "--layout", "text", "--points", 99], ["normalize"]):
            run([*TOOL, *flags, bench.work / "originals", bench.out], bench.out)
        print_header()
        for part in args.only:
            getattr(bench, part)()
