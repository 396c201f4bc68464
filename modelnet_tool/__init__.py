"""Turn meshes into the point-cloud data sets that PointNet and its successors train on.

Names are imported on first use, so that importing the package loads neither numpy nor numba.
"""
# ruff: noqa: F405

from importlib import import_module
from typing import TYPE_CHECKING, Any

from modelnet_tool.errors import BadFilesError, DataError, JobError, ModelNetError, UsageError
from modelnet_tool.version import VERSION

if TYPE_CHECKING:
    from modelnet_tool.api import *  # noqa: F403

__version__ = VERSION
__all__ = [
    "BadFilesError",
    "Cloud",
    "DataError",
    "JobError",
    "Mesh",
    "ModelNetError",
    "Shape",
    "UsageError",
    "farthest_point_sample",
    "inspect",
    "jitter",
    "load_split",
    "normalize_cloud",
    "pack",
    "read_cloud",
    "read_mesh",
    "rotate",
    "sample_mesh",
    "scan_mesh",
    "write_cloud",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.api"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
