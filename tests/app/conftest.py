import contextlib

import platformdirs
import pytest
from serving import Gate, colours, served


@pytest.fixture(autouse=True)
def _own_token(tmp_path, monkeypatch):
    monkeypatch.delenv("MSTAN_TOKEN", raising=False)
    monkeypatch.setattr(platformdirs, "user_state_path", lambda name: tmp_path / "state" / name)


@pytest.fixture
def folder(tmp_path, monkeypatch, own_cache):
    colours.use_colours(monkeypatch)
    colours.film(tmp_path / "videos/a.mp4", grey=10, red=8, grey2=12)
    colours.film(tmp_path / "videos/deep/b.mp4", grey=4, green=8, grey2=18)
    return tmp_path / "videos"


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def start(folder, stack):
    def start(folder=folder):
        return stack.enter_context(served(colours.library(folder, update=False)))

    return start


@pytest.fixture
def client(start):
    return start().settle()


@pytest.fixture
def gate(monkeypatch, stack):
    def gate(*args, **options):
        made = Gate(monkeypatch, *args, **options)
        stack.callback(made.open)
        return made

    return gate
