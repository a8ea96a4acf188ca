import os
from pathlib import Path

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")  # The models are tiny, and tests run in parallel.
os.environ.setdefault("OMP_THREAD_LIMIT", "1")  # ncnn heeds only this one.
pytest.register_assert_rewrite("bundles", "harness", "other_systems", "programs", "web_page")


@pytest.fixture
def in_process(monkeypatch):
    """Saves a verification the start of a Python for each runtime."""
    from nnferry import isolation

    monkeypatch.setattr(isolation, "isolated", isolation.guarded)


@pytest.fixture(scope="session")
def openvino():
    """Keeps OpenVINO's CPU plugin in memory, which each bundle would otherwise load anew."""
    import nnferry

    with nnferry.Model(Path(__file__).parent / "data/version_1.nnf"):
        yield


@pytest.fixture
def exported_once(in_process, monkeypatch):
    """Exporting takes most of the time that a Hugging Face folder needs."""
    import folders

    monkeypatch.setattr(folders.archive, "graphs_of", folders.graphs_once)
