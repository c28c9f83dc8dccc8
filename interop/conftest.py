import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "public_data: reads the folder that TOOLWRIGHT_TEST_DATA names")


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """No test reads or writes the user's own logins, answers or history."""
    monkeypatch.setenv("TOOLWRIGHT_HOME", str(tmp_path_factory.mktemp("home")))
