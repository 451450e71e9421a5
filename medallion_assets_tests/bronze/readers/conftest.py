import pytest

from medallion_assets_tests.bronze.readers.reading import Reader


@pytest.fixture
def read(tmp_path):
    return Reader(tmp_path)
