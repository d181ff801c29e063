import pytest
from small_source import SmallSource


@pytest.fixture
def small(tmp_path):
    return SmallSource(tmp_path)
