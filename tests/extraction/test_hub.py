"""Models from the hub, which is a server of the test's own."""

import hashlib
import http.server
import re
import shutil
import threading
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from helpers import WIDTH, best, train_args, write_image_text_model, write_video
from huggingface_hub import constants

from mstan_plugin import GroundingInferencer, InputError, Library, cache
from mstan_plugin.compat import hub as loading
from mstan_plugin.config import load_config
from mstan_plugin.engine import fitting
from mstan_plugin.engine.checkpoint import model_config
from mstan_plugin.extraction.base import precision
from mstan_plugin.extraction.presets import choose_recipe
from mstan_plugin.extraction.text import TextEncoder
from mstan_plugin.features.recipe import Recipe
from mstan_plugin.features.rows import open_features
from mstan_plugin.models import TransformerText
from mstan_plugin.models.backbones import glove

OLD, NEW = "a" * 40, "b" * 40
SIGLIP = "google/siglip2-base-patch16-224"


class Handler(http.server.BaseHTTPRequestHandler):
    """It serves hub/NAME/COMMIT/FILE, with the last commit as main."""

    def do_GET(self):
        self.server.requests.append(self.path)
        if self.server.fault == "hangs":
            self.server.closing.wait()
        if self.server.fault in ("hangs", "hangs up"):
            return
        status, headers, body = self.server.fault or 404, {"X-Error-Code": "EntryNotFound"}, b""
        if not self.server.fault and (asked := re.fullmatch(r"/(.+)/resolve/(\w+)/(.+)", self.path)):
            commits = sorted(Path("hub", asked[1]).glob("*" if asked[2] == "main" else asked[2]))
            if commits and (file := commits[-1] / asked[3]).exists():
                status, body = 200, file.read_bytes()
                headers = {"X-Repo-Commit": commits[-1].name, "ETag": hashlib.sha1(body).hexdigest()}
        elif "/tree/" in self.path and "templates" not in self.path:
            status, body = 200, b"[]"
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path, own_cache):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.fault, server.closing = [], None, threading.Event()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hf"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr("transformers.utils.hub._hf_api", None, raising=False)  # it holds the address
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.closing.set()
        server.shutdown()


def repository(name):
    return Path("hf", f"models--{name.replace('/', '--')}")


def cache_as_main(name, commit):
    """What another program does when it loads a model whose main branch has moved."""
    write_image_text_model(f"hub/{name}/{commit}", width=WIDTH)
    shutil.copytree(f"hub/{name}/{commit}", repository(name) / "snapshots" / commit)
    (repository(name) / "refs").mkdir(exist_ok=True)
    (repository(name) / "refs/main").write_text(commit)


def film():
    return write_video("a.mp4", list(np.random.default_rng(0).integers(0, 255, (6, 32, 32, 3), np.uint8)), rate=1)


def scores(*args, **options):
    return [hit.score for hit in Library(*args, **options).search("a", min_score=0)]


def test_a_model_is_downloaded_once_and_then_asks_nothing(hub, bert):
    write_image_text_model(f"hub/org/clip/{OLD}")
    shutil.copytree(bert, f"hub/org/bert/{OLD}")
    Path(f"hub/{glove.HUB_NAME}/{OLD}").mkdir(parents=True)
    with zipfile.ZipFile(f"hub/{glove.HUB_NAME}/{OLD}/glove.6B.zip", "w") as archive:
        archive.writestr("glove.6B.300d.txt", "cup 1 2\n")

    def use():
        shutil.rmtree(cache.root(), ignore_errors=True)
        text = TransformerText(8, "org/bert", frozen=True)
        restored = TransformerText(8, assets=text.export(), frozen=True)
        assert text.source["revision"] == OLD and torch.equal(text(["a cup"]), restored(["a cup"]))
        return scores(video, extractor="org/clip"), glove.load_word_vectors(glove.FILE)["words"]

    video = film()
    first = use()
    hub.requests.clear()
    assert use() == first and hub.requests == []


@pytest.mark.parametrize("fault", [None, 503, 429, "hangs up", "hangs"])
def test_a_model_that_cannot_be_had_gets_one_request_and_one_error(hub, mstan, monkeypatch, fault):
    hub.fault = fault
    if fault == "hangs":
        monkeypatch.setattr(loading, "_TIMEOUT_SECONDS", 0.3)
    for extractor, name in (("siglip2", SIGLIP), ("org/clip", "org/clip"), ("vgg16", "timm/vgg16")):
        error = mstan.fails("extract", film(), "--extractor", extractor, "--out", "f")
        assert name in error and "cannot be downloaded" in error
    assert len(hub.requests) <= 3


@pytest.mark.parametrize("lost", ["tokenizer.json", "model.safetensors", "config.json"])
def test_a_download_that_was_cut_short_is_finished_at_its_own_commit(hub, lost):
    cache_as_main("org/clip", OLD)
    expected = TextEncoder("org/clip")(["a"])
    (repository("org/clip") / "snapshots" / OLD / lost).unlink()
    write_image_text_model(f"hub/org/clip/{NEW}", width=WIDTH)
    hub.fault = 503
    with pytest.raises(InputError, match="incomplete"):
        TextEncoder("org/clip")
    hub.fault = None
    assert torch.equal(TextEncoder("org/clip")(["a"]), expected)


def test_a_folder_without_its_vocabulary_is_refused(hub):
    write_image_text_model("model")
    Path("model/tokenizer.json").unlink()
    with pytest.raises(InputError, match="vocabulary is missing"):
        loading.from_pretrained(transformers.AutoTokenizer, "model")
    with pytest.raises(InputError, match="no such folder"):
        TextEncoder("./elsewhere@2")
    assert hub.requests == []


def test_old_rows_never_meet_new_text_vectors(hub, mstan):
    cache_as_main("org/clip", OLD)
    Path("videos").mkdir()
    film().rename("videos/a.mp4")
    before, texts = scores("videos", extractor="org/clip"), ["a " * count for count in range(1, 40)]
    mstan("extract", "videos", "--extractor", "org/clip", "--out", "f")
    assert open_features("f/a.npz").info.recipe.revision == OLD
    TextEncoder("org/clip")(texts)
    cache_as_main("org/clip", NEW)
    assert scores("videos", extractor="org/clip") == scores("videos", extractor=f"hub/org/clip/{NEW}") != before
    assert torch.equal(TextEncoder("org/clip")(texts), TextEncoder(f"hub/org/clip/{NEW}")(texts))
    assert scores("videos", extractor=f"org/clip@{OLD}") == scores("f", extractor=f"org/clip@{OLD}") == before
    assert OLD in mstan.fails("locate", "f/a.npz", "a", "--extractor", "org/clip")
    assert OLD in mstan.fails("extract", "videos", "--extractor", "org/clip", "--out", "f")
    assert hub.requests == []


def test_a_checkpoint_keeps_its_commit(hub, data, bert, mstan):
    cache_as_main("org/clip", OLD)
    video = film()
    Path("l.jsonl").write_text('{"vid": "a", "query": "a", "relevant_windows": [[1, 3]]}\n')
    args = train_args(data, "w", "train_cfg.max_epochs=1", config="mstrm-small_custom", bert=bert)
    args[2:10] = "--train-ann", "l.jsonl", "--val-ann", "l.jsonl", "--videos", ".", "--extractor", "org/clip"
    mstan(*args)

    def answer(**options):
        return GroundingInferencer(weights=best("w"), **options)(video, "a")["predictions"]

    before = answer()
    shutil.rmtree("hf")
    shutil.rmtree(cache.root())
    cache_as_main("org/clip", NEW)
    assert answer() == answer(extractor="org/clip") == before
    with pytest.raises(InputError, match="trained on features from"):
        answer(extractor=f"org/clip@{NEW}")


def test_a_text_model_that_is_named_by_hand_is_at_the_commit_of_the_features(hub):
    made_by = {"type": "HuggingFace", "name": "org/clip", "revision": OLD}
    for named, expected in [
        ("org/clip", f"org/clip@{OLD}"),
        (f"org/clip@{NEW}", f"org/clip@{OLD}"),
        ("org/b", "org/b"),
    ]:
        cfg = load_config("mstrm-small_custom")
        cfg.merge_from_dict({"model.similarity.text_model": named, "data_preprocessor.extractor": made_by})
        fitting.fit_text_model(cfg)
        assert cfg.model.similarity.text_model == expected
        stored, cfg.model.similarity.text_model = model_config(cfg), named
        fitting.fit_to_checkpoint(cfg, stored)
        assert cfg.model.similarity.text_model == expected


def test_a_preset_keeps_the_features_that_record_no_commit(hub):
    earlier = {"type": "HuggingFace", "name": SIGLIP, "seconds": 1.0}
    key = cache.key_of("HuggingFace", (SIGLIP, None, None), 1.0, None, None, ())
    assert choose_recipe("siglip2").key == key
    cache_as_main(SIGLIP, NEW)  # and no other, so it has to do
    moved = choose_recipe("siglip2")
    assert moved.text_model == f"{SIGLIP}@{NEW}" and moved.key != key and not moved.matches(Recipe.from_dict(earlier))
    assert choose_recipe(None, Recipe.from_dict(earlier)).revision == loading.PINNED[SIGLIP]
    write_image_text_model(repository(SIGLIP) / "snapshots" / loading.PINNED[SIGLIP])
    recipe = choose_recipe("siglip2")
    assert recipe == Recipe.from_dict(earlier) and recipe.to_dict()["revision"] == loading.PINNED[SIGLIP]
    assert recipe.key == key and TextEncoder(recipe.text_model)(["a"]).shape == (1, 8) and hub.requests == []


def test_a_gpu_keeps_full_precision_when_asked(monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *args: args)
    monkeypatch.setenv("MSTAN_FP32", "0")
    assert precision(torch.device("cuda")) == ("cuda", torch.float16)
    monkeypatch.setenv("MSTAN_FP32", "1")
    with precision(torch.device("cuda")):
        assert not torch.backends.cudnn.allow_tf32
    assert torch.backends.cudnn.allow_tf32
