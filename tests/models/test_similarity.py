"""The similarity branch, its loss, and where its text model comes from."""

import json
import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import (
    WIDTH,
    batch,
    best,
    read_jsonl,
    tiny_model,
    train_args,
    video,
    whole_scores,
    write_image_text_model,
    write_jsonl,
    write_video,
)

from mstan_plugin import GroundingInferencer
from mstan_plugin.compat import checkpoints
from mstan_plugin.models import PresenceLoss, tiling
from mstan_plugin.structures.maps import Candidates, Embeddings, Presence, Scores, Targets

BRANCH = {"model.similarity": {"type": "SimilarityBranch"}, "model.losses.presence": {"type": "PresenceLoss"}}


def test_presence_and_its_loss_have_known_values():
    clips = torch.eye(2)[torch.tensor([[0, 0, 1], [1, 1, 1]])]
    presence = Presence(Embeddings(clips, torch.eye(2)[:, None]), torch.tensor(4.0), torch.tensor(-1.0))
    spans, videos = torch.tensor([[0, 2], [1, 3]]), torch.arange(2)
    assert presence.of_pairs(torch.tensor([0, 0]), spans).tolist() == [[3, 1], [-1, 1]]

    scores = Scores(Candidates(spans, torch.zeros(2), torch.ones(2, 2, dtype=bool)), videos, None, presence=presence)
    own, other = math.log1p(math.exp(-3)), math.log1p(math.exp(-1))
    targets = Targets(torch.eye(2), None, videos, [])
    assert PresenceLoss()(scores, targets)["presence"] == pytest.approx(own + other)
    # Two windows of one video are no mismatch, and a window that misses its moment is no match.
    assert PresenceLoss()(scores, replace(targets, source=0 * videos))["presence"] == pytest.approx(own)
    assert PresenceLoss()(scores, replace(targets, ious=torch.zeros(2, 2)))["presence"] == pytest.approx(other)


@pytest.mark.parametrize("name", ["ms2dtan_charades-sta_vgg", "2dtan-pool_charades-sta_vgg", "trm-small_custom"])
def test_any_model_can_take_the_branch(name, data, bert):
    model = tiny_model(name, data, bert, BRANCH)
    videos = batch(video(50, "a man", "the door"), video(13, vid="w"))
    sum(model(*videos, mode="loss").values()).backward()
    assert all(p.grad.isfinite().all() and p.grad.any() for p in model.similarity.parameters())


@torch.no_grad()
def test_tiles_leave_room_for_a_branch_that_sees_further_than_the_maps(data, bert, monkeypatch):
    options = {"model.head.context.layers": 0, "model.similarity.layers": 4}
    model = tiny_model("mstrm-small_custom", data, bert, options).eval()
    long = batch(video(500))
    found = []
    for clips in (1024, 32):
        monkeypatch.setattr(tiling, "TILE_CLIPS", clips)
        found.append(whole_scores(model, *long)[0].log_scores.sort()[0])
    torch.testing.assert_close(*found)


def test_a_trained_score_tells_a_scene_that_centring_hides(data, bert, mstan, tmp_path):
    """Each video shows one thing throughout, so only its uncentred rows say which."""
    things, rng, folder = ["door", "book", "cup"], np.random.default_rng(0), tmp_path / "scenes"
    (folder / "features").mkdir(parents=True)
    shutil.copy(data / "words.txt", folder)

    def scene(i):
        return (np.eye(WIDTH)[i % 3] + rng.normal(0, 0.1, (8, WIDTH))).astype(np.float32)

    for i in range(24):
        np.save(folder / "features" / f"v{i}", scene(i))
    records = [{"vid": f"v{i}", "query": things[i % 3], "duration": 8, "relevant_windows": [[2, 6]]} for i in range(24)]
    write_jsonl(folder / "train.jsonl", records)
    write_jsonl(folder / "val.jsonl", records[:1])
    options = "optim_wrapper.optimizer.lr=0.03", "train_cfg.max_epochs=5", "train_cfg.val_interval=5"
    mstan(*train_args(folder, "w", *options, "model.similarity.dropout=0", config="mstrm-small_custom", bert=bert))
    inferencer = GroundingInferencer(weights=best("w"))
    for i in range(3):
        found = inferencer(scene(i), things, min_score=0.5)["predictions"]
        assert [bool(p["pred_relevant_windows"]) for p in found] == [j == i for j in range(3)]


def test_a_named_text_model_is_recorded_but_not_stored(data, bert, mstan, tmp_path):
    write_image_text_model("clip-like", width=WIDTH)
    mstan(*train_args(data, "w", config="mstrm-small_custom", bert=bert), "--text-model", "clip-like")
    checkpoint = checkpoints.load(best("w"))
    assert checkpoint["mstan"]["model"]["similarity"]["text_model"] == str(tmp_path / "clip-like")
    assert not [key for key in checkpoint["state_dict"] if "text_model" in key or "similarity.project" in key]

    narrow = "--cfg-options", "model.backbone.channels=8", "model.head.joint_channels=8"
    test = "test", "mstrm-small_custom", best("w"), "--ann", data / "test.jsonl", "--features", data / "features"
    mstan(*test, "--out", "p.jsonl", *narrow)
    first = read_jsonl("p.jsonl")[0]
    (found,) = GroundingInferencer(weights=best("w"))(data / "features" / f"{first['vid']}.npy", first["query"])[
        "predictions"
    ]
    np.testing.assert_allclose(found["pred_relevant_windows"], first["pred_relevant_windows"], atol=1e-4)

    shutil.copytree("clip-like", "another")
    assert "model.similarity.text_model is" in mstan.fails(*test, *narrow, "model.similarity.text_model=another")


@pytest.mark.parametrize("options", [(), ("model.similarity.text_model=False",)])
def test_extracted_features_bring_their_text_model(options, bert, mstan, tmp_path):
    write_image_text_model("clip-like")
    for vid in "ab":
        mstan("extract", write_video(f"{vid}.mp4", range(40)), "--extractor", "clip-like", "--out", "features")
    for split in ("train", "val"):
        write_jsonl(
            f"{split}.jsonl", [{"vid": v, "query": "a", "duration": 4, "relevant_windows": [[1, 3]]} for v in "ab"]
        )
    mstan(*train_args(tmp_path, "w", *options, config="mstrm-small_custom", bert=bert))
    recorded = checkpoints.load(best("w"))["mstan"]["model"]["similarity"]["text_model"]
    assert recorded == (False if options else str(tmp_path / "clip-like"))
    assert json.loads(mstan("locate", "a.mp4", "a", "--checkpoint", best("w"), "--json", "--min-score", 0))[
        "pred_relevant_windows"
    ]


@pytest.mark.parametrize(
    ("config", "name", "message"),
    [
        ("mstrm-small_custom", "clip-like", "its vectors are 8 wide, but the features are 6"),
        ("mstrm-small_custom", "vgg16", "it reads no text"),
        ("trm-small_custom", "clip-like", "has no model.similarity"),
    ],
)
def test_a_text_model_that_cannot_serve_is_refused(config, name, message, data, bert, mstan):
    write_image_text_model("clip-like")
    assert message in mstan.fails(*train_args(data, "w", config=config, bert=bert), "--text-model", name)
