"""Each folder of the package imports only from those before it."""

import re

from helpers import ROOT


def test_imports_go_one_way():
    order = "version messages errors axes option_kinds settings request presets results"
    order += " model kernels geometry formats shards storage execution sources recipe layouts"
    order += " inspection jobs"
    rank = {name: index for index, name in enumerate([*order.split(), "api", "cli"])}
    for path in ROOT.glob("modelnet_tool/**/*.py"):
        own = path.relative_to(ROOT).parts[1].removesuffix(".py")
        for used in re.findall(r"from modelnet_tool\.(\w+)", path.read_text("utf-8")):
            assert rank[used] <= rank.get(own, len(rank)), (path, used)
