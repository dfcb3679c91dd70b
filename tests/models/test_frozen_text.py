"""A frozen text encoder: its vectors are kept between runs, and checkpoints name it if it is on the hub."""

import shutil

import numpy as np
import pytest
import torch
from helpers import best, train_args

from mstan_plugin import GroundingInferencer, InputError, cache
from mstan_plugin.compat import checkpoints
from mstan_plugin.models import TransformerText
from mstan_plugin.models.backbones import transformer

TEXTS = ["a man opens the door", "a cup", "reads"]


def prepared(name):
    encoder, read = TransformerText(8, name, frozen=True), []
    encode = encoder._encode
    encoder._encode = lambda texts: read.extend(texts) or encode(texts)
    encoder.prepare(TEXTS)
    return encoder, read


@torch.no_grad()
def test_vectors_are_made_once_for_each_encoder(bert, monkeypatch, tmp_path, own_cache):
    (first, read), (second, read_again) = prepared(bert), prepared(bert)
    assert torch.equal(first(TEXTS), second(TEXTS))
    assert read == sorted(TEXTS, key=len) and not read_again
    shutil.copytree(bert, "other")
    first.encoder.embeddings.LayerNorm.bias += 1
    first.encoder.save_pretrained("other")
    assert prepared("other")[1]
    for entry in cache.entries():
        entry.path.write_text("damaged")
    torch.testing.assert_close(prepared(bert)[0](TEXTS), second(TEXTS))


@torch.no_grad()
def test_a_text_longer_than_the_encoder_reads_counts_to_its_end(bert):
    door, cup = TransformerText(8, bert).eval()(["a man " * 400 + end * 50 for end in ("door ", "cup ")])
    assert not torch.allclose(door, cup, atol=1e-3)


def test_checkpoints_name_an_encoder_from_the_hub_and_refuse_another(data, bert, mstan, monkeypatch):
    shutil.copytree(bert, "hub")
    args = train_args(data, "w", "train_cfg.max_epochs=1", config="mstrm-small_custom", bert="hub")
    features = data / "features" / "test0.npy"

    def answer():
        holds_it = any(".encoder." in key for key in checkpoints.load(best("w"))["state_dict"])
        return holds_it, GroundingInferencer(weights=best("w"))(features, TEXTS, duration=len(np.load(features)))[
            "predictions"
        ]

    mstan(*args)
    held, expected = answer()
    monkeypatch.setattr(transformer, "hub_commit", lambda name: "abc")
    mstan(*args)
    assert held and answer() == (False, expected)
    mstan(*args, "train_cfg.max_epochs=2", "--resume")
    encoder = TransformerText(8, "hub").encoder
    encoder.embeddings.LayerNorm.bias.data += 1
    encoder.save_pretrained("hub")
    with pytest.raises(InputError, match="not the text encoder"):
        answer()
