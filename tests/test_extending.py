"""Each extension point, written as docs/extending.md describes it."""

import dataclasses
import json
from pathlib import Path

import pytest
import torch
from helpers import ROOT, batch, best, tiny_model, train_args, video, whole_scores, write_jsonl, write_video
from torch import nn

import mstan_plugin
from mstan_plugin.extraction.base import Extractor
from mstan_plugin.models import NMS, Branch, Loss, tiling
from mstan_plugin.registry import EXTRACTORS, MODELS, PHRASE_EXTRACTORS, TRANSFORMS

exec((ROOT / "docs/extending.md").read_text().split("```python\n")[3].split("```")[0], {"__name__": __name__})


@MODELS.register_module()
class WholeVideo:
    def __init__(self, spec, clips=32):
        self.spec, self.clips, self.clip_pool = spec, clips, 1

    def __call__(self, rows, sample, training):
        timed = dataclasses.replace(sample, clips=len(rows), clip_seconds=self.spec.row_seconds, offset=0)
        return torch.as_tensor(rows[:], device=self.spec.device), timed


@MODELS.register_module()
class LinearBackbone(nn.Linear):
    def __init__(self, in_channels, clip_pool, channels):
        super().__init__(in_channels, channels)
        self.channels = channels


@MODELS.register_module()
class LetterText(nn.Module):
    def __init__(self, channels, name):
        super().__init__()
        self.out_channels, self.letters = 5, nn.Embedding(256, 5)

    def forward(self, texts):
        return torch.stack([self.letters(torch.tensor(list(text.encode()))).mean(0) for text in texts])


@MODELS.register_module()
class CellContext(nn.Linear):
    reach = 0

    def __init__(self, channels):
        super().__init__(channels, channels)

    def forward(self, cells, valid, heights):
        return super().forward(cells)


@MODELS.register_module()
class FirstClipBranch(Branch):
    def __init__(self, width, text_channels):
        super().__init__()
        self.project = nn.Linear(text_channels, width)

    def encode_videos(self, streams, lengths):
        return nn.utils.rnn.pad_sequence([each["plain"] for each in streams], batch_first=True)

    def encode_texts(self, texts, sentences):
        return self.project(sentences)

    def forward(self, scores, videos, sentences, texts):
        matches = (videos[scores.video] @ texts[..., None])[..., 0]
        scores.logits = scores.logits + matches[:, scores.candidates.spans[:, 0]]
        return scores


@MODELS.register_module()
class SquareLoss(Loss):
    def forward(self, scores, targets):
        return {"square": ((scores.logits.sigmoid() - targets.ious) * scores.valid).square().mean()}


@MODELS.register_module()
class TopCells(NMS):
    def select(self, spans, log_scores, top):
        best = log_scores.topk(min(top, len(spans)))
        return spans[best.indices], best.values


@PHRASE_EXTRACTORS.register_module()
class EachWord:
    def __call__(self, text):
        return text.split()


@TRANSFORMS.register_module()
class Negate:
    def __call__(self, data):
        return data | {"inputs": -data["inputs"][:]}


@EXTRACTORS.register_module()
class MeanColour(Extractor):
    def __init__(self, gain=1.0):
        super().__init__(seconds=0.5, frames=1)
        self.gain = gain

    def preprocess(self, images):
        return torch.from_numpy(images[0]).float().mean((0, 1))

    def forward(self, batch):
        return self.gain * batch


def part(kind):
    return f"dict(_delete_=True, type={kind!r})"


PARTS = {
    "time_axis": f"model = dict(time_axis={part('WholeVideo')})",
    "backbone": f"model = dict(backbone={part('LinearBackbone')})",
    "text_backbone": f"model = dict(text_backbone={part('LetterText')})",
    "neck": f"model = dict(neck={part('MeanNeck')})",
    "context": f"model = dict(head=dict(context={part('CellContext')}))",
    "branch": f"model = dict(similarity={part('FirstClipBranch')}, losses=dict(presence=None))",
    "loss": "model = dict(losses=dict(square=dict(type='SquareLoss')))",
    "decoder": f"model = dict(decoder={part('TopCells')})",
    "phrases": "model = dict(head=dict(phrase_branch=dict(extractor=dict(type='EachWord'))))",
    "transform": "train_dataloader = dict(dataset=dict(pipeline=[dict(type='Negate')]))",
}


@pytest.mark.parametrize("name", PARTS)
def test_a_part_of_ones_own_trains_tests_and_locates(name, data, bert, mstan):
    Path("mine.py").write_text(f"_base_ = ['mstan_plugin::mstrm/mstrm-small_custom.py']\n{PARTS[name]}\n")
    mstan(*train_args(data, "w", "train_cfg.max_epochs=1", config="mine.py", bert=bert))
    assert "mIoU" in mstan("test", "w/mine.py", best("w"), "--ann", data / "test.jsonl")
    found = mstan(
        "locate",
        data / "features/test0.npy",
        "a man",
        "--checkpoint",
        best("w"),
        "--json",
        "--plot",
        "p.png",
        "--min-score",
        0,
    )
    assert json.loads(found)["pred_relevant_windows"]


@torch.no_grad()
def test_the_manuals_neck_scores_the_same_in_tiles_and_in_any_batch(data, bert, monkeypatch):
    model = tiny_model(
        "ms2dtan-small_custom", data, bert, {"model.neck": {"_delete_": True, "type": "MeanNeck"}}
    ).eval()
    long, short = video(300), video(20)
    alone = [whole_scores(model, *batch(each))[0].log_scores.sort()[0] for each in (long, short)]
    monkeypatch.setattr(tiling, "TILE_CLIPS", 32)
    together = [each.log_scores.sort()[0] for each in whole_scores(model, *batch(long, short))]
    torch.testing.assert_close(together, alone, atol=1e-4, rtol=0)


def test_an_extractor_of_ones_own_is_recorded_with_its_arguments(data):
    for vid in "ab":
        write_video(f"{vid}.mp4", range(40))
    write_jsonl("a.jsonl", [{"vid": vid, "query": "a man", "relevant_windows": [[1, 3]]} for vid in "ab"])
    options = {"model.backbone.channels": 8, "model.text_backbone.vectors": str(data / "words.txt")}
    checkpoint = mstan_plugin.train(
        "ms2dtan-small_custom",
        "a.jsonl",
        videos=".",
        extractor={"type": "MeanColour", "gain": 2.0},
        cfg_options=options | {"train_cfg.max_epochs": 1},
    )
    inferencer = mstan_plugin.GroundingInferencer(weights=checkpoint)
    assert (
        inferencer(write_video("c.mp4", [9] * 50), "a man")["predictions"]
        and inferencer.predictor.source.extractor.gain == 2
    )
    with pytest.raises(mstan_plugin.InputError, match=r"gain=2\.0, not .*gain=1\.0"):
        mstan_plugin.GroundingInferencer(weights=checkpoint, extractor="MeanColour")("c.mp4", "a man")
