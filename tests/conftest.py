import os

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")  # The models are tiny, and tests run in parallel.
pytest.register_assert_rewrite("harness", "programs")


@pytest.fixture
def in_process(monkeypatch):
    """Saves a verification the start of a Python for each runtime."""
    from nnferry import isolation

    monkeypatch.setattr(isolation, "isolated", isolation.guarded)
