import gc

import pytest

from sweeps.driving import captured_outputs


@pytest.fixture
def outputs():
    with captured_outputs() as shown:
        yield shown


@pytest.fixture
def frozen_heap():
    """Hide earlier objects from the collector: counts are then of this test's, and quick."""
    gc.collect()
    gc.freeze()
    yield
    gc.unfreeze()
