import warnings

import pytest

from tilelab import load_image
from tilelab.images import ImageWarning


@pytest.fixture
def load(tmp_path):
    """Read bytes as a file. It must warn once for each phrase in `warns`, and otherwise not."""

    def read(content, name="picture", warns=(), **options):
        (tmp_path / name).write_bytes(content)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            picture = load_image(tmp_path / name, **options)
        said = [str(each.message) for each in caught if each.category is ImageWarning]
        assert len(said) == len(warns), said
        for message, phrase in zip(said, warns, strict=True):
            assert name in message and phrase in message
        return picture

    return read
