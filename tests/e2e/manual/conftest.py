import pytest

from harness.hubs import first_hub
from harness.manual import recipe


@pytest.fixture
def hub(cluster):
    """The one that docs/machines.md sets up, which the other pages build on."""
    return first_hub(cluster, lambda marker: recipe("machines.md", marker))
