import pytest
from explorer import dead_port


@pytest.fixture
def port(monkeypatch, tmp_path):
    """A free one for a new server. A dead proxy keeps its question to PyPI on loopback."""
    with dead_port() as proxy, dead_port() as number:
        for name in "no_proxy", "NO_PROXY":
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{proxy}")
        monkeypatch.setenv("TMPDIR", str(tmp_path))
        yield number
