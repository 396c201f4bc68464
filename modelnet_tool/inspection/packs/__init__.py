"""Inspect shards, and folders of them: what they hold, and what would make training go badly."""

from modelnet_tool.inspection.packs.file_checks import check_manifest
from modelnet_tool.inspection.packs.reports import inspect_pack, inspect_shard, is_pack

__all__ = ["check_manifest", "inspect_pack", "inspect_shard", "is_pack"]
