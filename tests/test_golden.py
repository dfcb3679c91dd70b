"""Tiny random models against the outputs of the authors' code, through the converter."""

import json
from pathlib import Path

import pytest
import torch
from helpers import write_vectors
from mmengine.config import Config
from safetensors import safe_open
from safetensors.torch import load_file
from torch import nn

from mstan_plugin import GroundingInferencer
from mstan_plugin.registry import MODELS
from mstan_plugin.structures.query import Query
from mstan_plugin.structures.sample import Sample

FILES = sorted((Path(__file__).parent / "data" / "golden").glob("*.safetensors"))


def close(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=0)


@MODELS.register_module(force=True)
class StoredText(nn.Module):
    """The file's own DistilBERT outputs, then the LayerNorm."""

    out_channels = 768

    def __init__(self, channels):
        super().__init__()
        self.norm, self.vectors = nn.LayerNorm(768), {}

    def forward(self, texts):
        return self.norm(torch.stack([self.vectors[text] for text in texts]))


class Golden:
    def __init__(self, path):
        self.tensors = load_file(path)
        with safe_open(path, "pt") as file:
            self.meta = file.metadata()
        self.settings = json.loads(self.meta["settings"])
        self.cases = sorted({key.split("/")[0] for key in self.tensors if key.endswith("/features")})

    def sentences(self, case):
        """Made-up words for a case's word vectors."""
        vectors = self.tensors[f"{case}/word_vectors"]
        vectors = vectors.view(-1, *vectors.shape[-2:])
        return [{f"{case}{b}w{i}": row.tolist() for i, row in enumerate(words)} for b, words in enumerate(vectors)]

    def config(self, method):
        s, kind = self.settings, self.meta["model"]
        words = {word: row for case in self.cases for text in self.sentences(case) for word, row in text.items()}
        context = {"type": "MaskedContext", "kernel": s["kernel"], "layers": s["layers"], "method": method}
        model = {
            "time_axis": {"type": "Window", "clips": s.get("window") or s["clips"]},
            "backbone": {"type": "ClipBackbone", "channels": s["hidden"]},
            "text_backbone": {
                "type": "GloveLSTM",
                "vectors": write_vectors("words.txt", words),
                "bidirectional": kind == "ms2dtan",
            },
            "neck": {"type": "SingleScaleNeck", "scales": s["scales"], "anchors": s["anchors"], "kind": "pool"},
            "head": {"type": "TANHead", "context": context},
            "losses": {"iou": {"type": "IoULoss", "min_iou": s.get("min_iou", 0.5), "max_iou": s.get("max_iou", 1.0)}},
            "decoder": {"type": "NMS"},
        }
        if kind == "ms2dtan":
            model["neck"] |= {
                "type": "MultiScaleNeck",
                "kind": "conv" if s["moment_features"] == "stacked conv" else "pool",
            }
            context |= {"type": "ConvContext", "gated": s["context"] == "gated conv"}
        if kind == "trm":
            context["norm"] = True
            model["text_backbone"] = {"type": "StoredText"}
            branch = {"type": "PhraseBranch", "weight": s["phrase_weight"]}
            model["head"] |= {
                "type": "MatchHead",
                "joint_channels": s["joint"],
                "phrase_branch": branch,
                "contrastive": True,
            }
            model["losses"] |= {
                "consistency": {"type": "ConsistencyLoss", "form": "code", "area_iou": s["area_iou"], "weight": 2},
                "exclusiveness": {"type": "ExclusivenessLoss", "form": "code", "area_iou": s["area_iou"]},
                "contrastive": {"type": "ContrastiveLoss", "margin": s["margin"], "temperature": s["temperature"]},
            }
        return {"model": model, "data_preprocessor": {"width": s["feature_dim"], "clip_pool": s["clip_pool"]}}

    def samples(self, case):
        features = self.tensors[f"{case}/features"]
        features = features.view(-1, *features.shape[-2:])
        clips = features.shape[1] // self.settings["clip_pool"]
        moments = self.tensors.get(f"{case}/moments", self.tensors.get(f"{case}/moment", torch.ones(2).cumsum(0))).view(
            -1, 2
        )
        queries = [
            Query(i, str(i), " ".join(words), clips, (m.tolist(),))
            for i, (words, m) in enumerate(zip(self.sentences(case), moments, strict=True))
        ]
        return list(features), [Sample(q.vid, clips, (q,), clips, 1.0) for q in queries]


def run(model, features, samples):
    """The model past its time axis: the files' features are already normalised and resampled."""
    video = torch.tensor([i for i, sample in enumerate(samples) for _ in sample.queries])
    texts = model.encode_texts([query for sample in samples for query in sample.queries])
    return model.head(model.encode_clips(features, samples), texts, video)


def by_start_and_end(golden, scores, valid):
    start, end = scores.candidates.spans.T
    assert len(start) == valid.sum() and valid[start, end - 1].all()
    return golden[..., start, end - 1]


def check_ms2dtan(golden, model):
    from mstan_plugin.apis.convert import convert_weights

    t = golden.tensors
    for case in set(golden.cases) - {"train"}:
        scores = run(model, *golden.samples(case))
        for scale in range(golden.settings["scales"]):
            ours = scores.logits[0, scores.candidates.maps == scale].sigmoid()
            close(ours, t[f"{case}/scores.{scale}"][t[f"{case}/valid.{scale}"].bool()])
    features, samples = golden.samples("train")
    loss = model.train().loss(run(model, features, samples), samples)["loss_iou"]
    close(loss, t["train/loss"])
    loss.backward()
    # The gradients take the weights' way through the converter, with NaN where the file has none.
    theirs = {k[8:]: t.get(f"train/grad/{k[8:]}", v * torch.nan) for k, v in t.items() if k.startswith("weights/")}
    gradients, compared = convert_weights(theirs, model.state_dict(), "gradients"), 0
    for name, parameter in model.named_parameters():
        known = ~gradients[name].isnan()
        close(parameter.grad[known], gradients[name][known])
        compared += int(known.sum())
    assert compared == sum(v.numel() for k, v in t.items() if k.startswith("train/grad/")) > 0


def check_2dtan(golden, model):
    for case in golden.cases:
        t, (features, samples) = golden.tensors, golden.samples(case)
        scores = run(model, features, samples)
        close(scores.logits[0].sigmoid(), by_start_and_end(t[f"{case}/scores"], scores, t[f"{case}/valid"]))
        close(model.loss(scores, samples)["loss_iou"], t[f"{case}/loss"])


def check_trm(golden, model):
    t, clips = golden.tensors, golden.settings["clips"]
    sentences, phrases = json.loads(golden.meta["sentences"]), json.loads(golden.meta["phrases"])
    queries = []
    for i, (sentence, parts) in enumerate(zip(sentences, phrases, strict=True)):
        model.text_backbone.vectors |= {
            sentence: t["sentence_embeddings"][i],
            **dict(zip(parts, t[f"phrase_embeddings.{i}"], strict=True)),
        }
        queries.append(
            Query(i, str(int(t["video_of_sentence"][i])), sentence, None, (t["moments"][i].tolist(),), tuple(parts))
        )
    samples = [
        Sample(str(v), duration, tuple(q for q in queries if q.vid == str(v)), clips, duration / clips)
        for v, duration in enumerate(t["durations"].tolist())
    ]
    scores = run(model, list(t["features"]), samples)
    close(scores.logits.sigmoid(), by_start_and_end(t["iou_scores"], scores, t["valid"]))
    close(scores.contrast.cosines(scores.video)[:, 0], by_start_and_end(t["contrastive_cosines"], scores, t["valid"]))
    close(model.head.log_scores(scores).exp(), by_start_and_end(t["final_scores"], scores, t["valid"]))
    close(scores.phrases.weights, t["phrase_weights"])
    close(model.loss(scores, samples), {f"loss_{k[5:]}": v for k, v in t.items() if k.startswith("loss/")})


@pytest.mark.parametrize("method", ["direct", "spectral"])
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_golden(path, method, mstan):
    golden = Golden(path)
    Config(golden.config(method)).dump("config.py")
    torch.save({f"module.{k[8:]}": v for k, v in golden.tensors.items() if k.startswith("weights/")}, "theirs.pkl")
    mstan("convert", "config.py", "theirs.pkl", "ours.pth")
    check = {"ms2dtan": check_ms2dtan, "2dtan": check_2dtan, "trm": check_trm}[golden.meta["model"]]
    check(golden, GroundingInferencer(weights="ours.pth", device="cpu").model)


def test_golden_text_encoder_is_distilberts_token_mean():
    golden = Golden(FILES[0].with_name("trm.safetensors"))
    texts = json.loads(golden.meta["sentences"]) + json.loads(golden.meta["phrases"])[3]
    expected = torch.cat([golden.tensors["sentence_embeddings"], golden.tensors["phrase_embeddings.3"]])
    encoder = MODELS.build({"type": "TransformerText", "channels": 8}).eval()
    close(encoder._encode(texts), expected)
