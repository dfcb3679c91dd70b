"""What the cache keeps, and that a damaged entry is made again."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import write_video

from mstan_plugin import cache
from mstan_plugin.extraction.presets import choose_recipe
from mstan_plugin.extraction.source import FeatureSource
from mstan_plugin.extraction.text_cache import TextEmbeddingCache
from mstan_plugin.models.backbones.glove import load_word_vectors

pytestmark = pytest.mark.usefixtures("own_cache")


def damaged(file):
    """Damage the file in one way after another."""
    whole = file.read_bytes()
    zeroed = (whole[:at] + bytes(len(whole[at : at + 4096])) + whole[at + 4096 :] for at in range(0, len(whole), 4096))
    for data in (*zeroed, whole[: len(whole) // 2], b""):
        file.write_bytes(data)
        yield


def the_entry(kind):
    (path,) = [entry.path for entry in cache.entries() if entry.kind == kind]
    return path


def test_stored_features():
    video, source = Path(write_video("a.mp4", range(100, 120), rate=2)), FeatureSource(choose_recipe("pixels"), "cpu")
    expected, file = source(video)[:], the_entry("features")
    source.store.others = [Path("exported.npz")]
    for _ in damaged(file):
        Path("exported.npz").write_bytes(file.read_bytes())
        np.testing.assert_array_equal(source(video)[:], expected)
        assert not next(source.outcomes([video])).fresh


def test_a_fingerprint(monkeypatch):
    monkeypatch.setattr(cache, "_CLOCK_STEP_SECONDS", -1)
    Path("a").write_text("a")
    expected, note = cache.fingerprint("a"), the_entry("fingerprints")
    note.write_text(note.read_text().replace(expected, expected[::-1]))
    monkeypatch.setattr(cache, "_hashed", {})
    assert cache.fingerprint("a") == expected


def test_embeddings_of_texts():
    texts, vectors, asked = list("abcdef"), torch.randn(6, 1500), []

    def encode(some):
        asked.extend(some)
        return vectors[[texts.index(text) for text in some]]

    def prepared():
        known = TextEmbeddingCache()
        known.prepare(texts, encode, torch.device("cpu"), "0" * 32)
        return torch.stack([known[text] for text in texts])

    prepared()
    for _ in damaged(the_entry("texts")):
        assert all(torch.equal(prepared(), vectors) for _ in range(2))
        asked.clear()
        assert torch.equal(prepared(), vectors) and not asked


def test_word_vectors(data):
    expected = load_word_vectors(data / "words.txt")["vectors"].clone()
    for _ in damaged(the_entry("words")):
        assert torch.equal(load_word_vectors(data / "words.txt")["vectors"], expected)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
def test_the_cache_is_private_unless_its_folder_was_given_as_it_is(monkeypatch, tmp_path):
    for name in ("shared", "usual"):
        Path(name).mkdir()
        Path(name).chmod(0o775)
    monkeypatch.setattr(cache.platformdirs, "user_cache_dir", lambda name: str(tmp_path / "usual"))
    for chosen, mode in {"": 0o700, str(tmp_path / "new"): 0o700, str(tmp_path / "shared"): 0o775}.items():
        monkeypatch.setenv("MSTAN_CACHE", chosen)
        assert cache.root().stat().st_mode & 0o777 == mode


def test_nothing_is_kept_of_a_temporary_video_unless_it_has_a_lasting_copy(monkeypatch):
    monkeypatch.setattr(cache, "_CLOCK_STEP_SECONDS", -1)
    monkeypatch.setattr(cache, "TEMPORARY", {Path("uploads")})
    Path("uploads").mkdir()
    video, source = Path(write_video("uploads/a.mp4", [1, 2], rate=2)), FeatureSource(choose_recipe("pixels"), "cpu")
    assert len(source(video)) == 1 and not cache.entries()
    assert len(list(source.outcomes([video, Path(shutil.copy(video, "b.mp4"))]))) == 2 and the_entry("features")
