# ruff: noqa: F401, F811
import contextlib
import shutil

import pytest

from tests.cli.conftest import folder, relay, server, thinkstrict
from tests.extraction.office import BILLS, Office, save


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def first_week(shop_server, tmp_path_factory):
    """The bills, with a finished run in each kind of output. Each test gets a copy."""
    shop_server.engine.pause, shop_server.engine.ready = 0, True
    with contextlib.chdir(path := tmp_path_factory.mktemp("first-week")):
        save(BILLS)
        for output in ("out.xlsx", "out.csv"):
            Office(shop_server, output).run()
    return path


@pytest.fixture(params=["out.xlsx", "out.csv"])
def office(request, first_week, folder, server):
    shutil.copytree(first_week, folder, dirs_exist_ok=True)
    return Office(server, request.param)


@pytest.fixture(scope="session")
def libreoffice_profile(tmp_path_factory):
    return tmp_path_factory.mktemp("libreoffice")
