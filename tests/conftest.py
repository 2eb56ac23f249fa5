import pytest
import remotes
from explorer import explorer_server


@pytest.fixture(scope="session")
def server_port(tmp_path_factory):
    """Of a Model Explorer that etlens did not start."""
    with explorer_server(tmp_path_factory.mktemp("uploads")) as port:
        yield port


@pytest.fixture
def here(tmp_path_factory):
    return remotes.this_machine(tmp_path_factory.mktemp("here") / "tmp")


@pytest.fixture
def phone(tmp_path_factory):
    return remotes.phone(tmp_path_factory.mktemp("phone"))


@pytest.fixture
def board(tmp_path_factory):
    with remotes.board(tmp_path_factory.mktemp("board")) as remote:
        yield remote
