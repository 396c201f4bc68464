"""Read every partial scan of a `pcn` pack."""

from functools import partial

from modelnet_tool.errors import DataError
from modelnet_tool.execution.workers import Workers
from modelnet_tool.inspection.report import Report
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.packs.scans import read_scan, scan_files
from modelnet_tool.sources.source import Source
from modelnet_tool.sources.store import Store


def check_scans(report: Report, source: Source, workers: Workers) -> list[int]:
    """Report each scan that is missing or can't be read. Gives each good scan's count of points."""
    counts = []
    weights = [entry.size for entry in source.entries]
    for results in workers.map(partial(_count_points, source.store), source.entries, weights):
        for result in results:
            if isinstance(result, DataError):
                report.problems.append(result)
            else:
                counts.append(result)
    return counts


def _count_points(store: Store, entry: Entry) -> list[int | DataError]:
    """In a worker: each scan's number of points, and the error of any file that is bad."""
    results: list[int | DataError] = []
    # The first file is the complete cloud. A test scan is stored under two names, and counts once.
    counted_files = scan_files(entry)
    for file in entry.files[1:]:
        try:
            points = read_scan(store, file)
        except DataError as error:
            results.append(error)
            continue
        if file in counted_files:
            results.append(len(points))
    return results
