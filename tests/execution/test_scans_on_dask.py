"""A completion set from a real cluster, on 127.0.0.1."""

from helpers import contents, make_source
from test_dask import cluster  # noqa: F401

from modelnet_tool import pack


def test_scans_from_a_cluster_equal_local_ones(cluster):  # noqa: F811
    source = make_source("set", "ab", 2, 1)
    pack(source, "local", layout="pcn", points=256, workers=1)
    cluster.add_workers(1)
    pack(source, "out", layout="pcn", points=256, scheduler=cluster.address)
    assert len(contents("out", "**/*.pcd")) == 4 * 9 + 2 * 3
    assert contents("out") == contents("local")
