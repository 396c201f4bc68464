import os

import pytest
from helpers import make_source
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def without_waiting(request, monkeypatch):
    """Syncing to the disk and forking workers would take half of the tests' time.

    So a job in this process has one worker unless it asks for more, or is in one of these folders.
    The recipes in `api` send every layout through real workers.
    """
    monkeypatch.setattr(os, "fsync", lambda _: None)
    if request.path.parent.name not in ("api", "execution"):
        monkeypatch.setattr(os, "process_cpu_count", lambda: 1)


@pytest.fixture
def source():
    """Classes a, b and c, each with 4 training and 2 test meshes."""
    return make_source("source")
