import pytest

from tests.cli.conftest import folder, relay, server, thinkstrict  # noqa: F401
from tests.extraction.office import Office


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def office(folder):  # noqa: F811
    return Office()
