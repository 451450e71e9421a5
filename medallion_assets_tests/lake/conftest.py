import pytest

from medallion_assets_tests.lake.bench import Bench
from medallion_assets_tests.lake.stores import azurite, s3, store  # noqa: F401


@pytest.fixture
def bench(project):
    return Bench(project)
