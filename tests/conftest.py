import os

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")  # The models are tiny, and tests run in parallel.
pytest.register_assert_rewrite("harness", "programs")
