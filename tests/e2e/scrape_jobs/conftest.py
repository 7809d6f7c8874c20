import pytest

from .sites import Site


@pytest.fixture
def site():
    with Site() as site:
        yield site
