import gc

import pytest


@pytest.fixture
def frozen_heap():
    """Hide earlier objects from the collector: counts are then of this test's, and quick."""
    gc.collect()
    gc.freeze()
    yield
    gc.unfreeze()
