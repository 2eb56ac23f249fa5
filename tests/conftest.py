import pytest
from explorer import explorer_server


@pytest.fixture(scope="session")
def server_port(tmp_path_factory):
    """Of a Model Explorer that etlens did not start."""
    with explorer_server(tmp_path_factory.mktemp("uploads")) as port:
        yield port
