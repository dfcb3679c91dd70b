"""A real server on a free port, over a library in which a colour's name finds that colour."""

import contextlib
import io
import sys
import threading
import time
from pathlib import Path

import httpx
import uvicorn
from PIL import Image

# Under any other name, these would be loaded twice.
sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("search", "video")]
import colours
import footage

from mstan_plugin.app.api import build_app
from mstan_plugin.app.labels import LabelStore
from mstan_plugin.app.server import listen
from mstan_plugin.app.service import Service

__all__ = ["colours", "footage"]
PATIENCE = 60
TOKEN = "sesame"


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return value


def png(colour):
    data = io.BytesIO()
    Image.new("RGB", (16, 16), colours.COLOURS[colour]).save(data, "PNG")
    return data.getvalue()


class Client(httpx.Client):
    def __init__(self, url, token=TOKEN):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        super().__init__(base_url=url, headers=headers, timeout=PATIENCE, trust_env=False, verify=False)
        self.url = url

    def read(self, route, **params):
        return self.get(f"/api/{route}", params=params).raise_for_status().json()

    def settle(self):
        until(lambda: not self.read("status")["is_indexing"])
        return self

    def id_of(self, name):
        return next(video["id"] for video in self.read("videos") if video["name"] == name)

    def spans(self, q=None, **params):
        hits = self.read("search", **({"q": q} if q else {}), **params)["hits"]
        return [(hit["name"], hit["start"], hit["end"]) for hit in hits]

    def upload(self, path, name=None):
        return self.post("/api/uploads", params={"name": name or path.name}, content=path.read_bytes())

    def label(self, video, query, start, end, **more):
        return self.post("/api/labels", json={"video": video, "query": query, "start": start, "end": end, **more})


@contextlib.contextmanager
def served(library):
    with listen("127.0.0.1", 0) as listener, Service(library, LabelStore("taught")) as service:
        config = uvicorn.Config(build_app(service, TOKEN), lifespan="off", ws="none", log_config=None)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with Client(f"http://127.0.0.1:{listener.getsockname()[1]}") as client:
                client.service = service
                yield client
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


class Gate:
    """Holds up the calls of a function, after the first few, until it is opened."""

    def __init__(self, monkeypatch, owner, name, after=0, when=lambda *args: True):
        self.reached, self._opened, self.calls = threading.Event(), threading.Event(), 0
        function = getattr(owner, name)

        def held(*args, **options):
            self.calls += 1
            if self.calls > after and when(*args):
                self.reached.set()
                assert self._opened.wait(PATIENCE)
            return function(*args, **options)

        monkeypatch.setattr(owner, name, held)

    def open(self):
        self._opened.set()
