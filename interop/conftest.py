import pytest


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """No test reads or writes the user's own logins, answers or history."""
    monkeypatch.setenv("TOOLWRIGHT_HOME", str(tmp_path_factory.mktemp("home")))
