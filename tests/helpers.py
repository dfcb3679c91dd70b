"""Tiny made-up data and models."""

import json
import random
from pathlib import Path

import numpy as np
import torch

from mstan_plugin.config import load_config
from mstan_plugin.engine.checkpoint import build_model, model_config
from mstan_plugin.structures.query import Query
from mstan_plugin.structures.sample import Sample

ROOT = Path(__file__).parents[1]
WORDS = ["a", "the", "man", "woman", "opens", "holds", "door", "book", "cup", "then", "and", "reads"]
WIDTH = 6


def write_jsonl(path, records):
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def write_vectors(path, vectors):
    Path(path).write_text("".join(f"{word} {' '.join(map(str, row))}\n" for word, row in vectors.items()))
    return str(path)


def write_dataset(folder):
    rng, numbers = random.Random(0), np.random.default_rng(0)
    (folder / "features").mkdir()
    for split, videos in {"train": 8, "val": 3, "test": 5}.items():
        records = []
        for vid in (f"{split}{i}" for i in range(videos)):
            rows = rng.randint(8, 24)
            np.save(folder / "features" / vid, numbers.normal(size=(rows, WIDTH)).astype(np.float32))
            for i in range(rng.randint(1, 3)):
                start, text = rng.uniform(0, rows - 6), " ".join(rng.choices(WORDS, k=5))
                windows = [[start, start + rng.uniform(2, 6)]]
                records.append(
                    {"qid": f"{vid}-{i}", "vid": vid, "query": text, "duration": rows, "relevant_windows": windows}
                )
        write_jsonl(folder / f"{split}.jsonl", records)
    write_vectors(folder / "words.txt", dict(zip(WORDS, numbers.normal(size=(len(WORDS), 4)), strict=True)))
    return folder


def write_image_text_model(folder, kind="CLIP", width=8):
    """A tiny random CLIP or XCLIP. Returns its image processor."""
    import transformers as hf

    size = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    vision = size | {"image_size": 32, "patch_size": 16}
    crop = {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}}
    if kind == "XCLIP":
        vision |= {"num_frames": 2} | {f"mit_{key}": value for key, value in size.items()}
    config = getattr(hf, f"{kind}Config")(
        text_config=size | {"vocab_size": 9, "bos_token_id": 0, "eos_token_id": 2},
        vision_config=vision,
        projection_dim=width,
    )
    getattr(hf, f"{kind}Model")(config).save_pretrained(folder)
    tokenizer = hf.CLIPTokenizer(vocab={"<|startoftext|>": 0, "a</w>": 1, "<|endoftext|>": 2}, merges=[])
    images = hf.VideoMAEImageProcessorPil(**crop) if kind == "XCLIP" else hf.CLIPImageProcessorPil(**crop)
    getattr(hf, f"{kind}Processor")(images, tokenizer).save_pretrained(folder)
    return images


def narrow_options(cfg, data, bert):
    """The overrides that make any config's model tiny."""
    glove = cfg.model.text_backbone.type == "GloveLSTM"
    text = {"vectors": str(data / "words.txt")} if glove else {"name": bert}
    return {"model.backbone.channels": 8, "model.head.joint_channels": 8} | {
        f"model.text_backbone.{k}": v for k, v in text.items()
    }


def tiny_model(name, data, bert, options=None):
    cfg = load_config(name)
    cfg.merge_from_dict(narrow_options(cfg, data, bert) | (options or {}))
    cfg.data_preprocessor.update(width=WIDTH, clip_seconds=1.0, clip_pool=cfg.data_preprocessor.clip_pool)
    return build_model(model_config(cfg))


def train_args(data, work, *options, config="ms2dtan-small_custom", bert=None):
    tiny = [f"{key}={value}" for key, value in narrow_options(load_config(config), data, bert).items()]
    return [
        "train", config, "--train-ann", data / "train.jsonl", "--val-ann", data / "val.jsonl",
        "--features", data / "features", "--clip-seconds", 1, "--work-dir", work,
        "--cfg-options", *tiny, "train_cfg.max_epochs=2", "train_dataloader.batch_size=4", *options,
    ]  # fmt: skip


def best(work):
    (path,) = Path(work).glob("best_*.pth")
    return path


def video(rows, *texts, vid="v", windows=None, phrases=None, duration=None):
    """Random features and a sample for them."""
    duration = duration or rows
    windows = windows or ((0.2 * duration, 0.6 * duration),)
    queries = tuple(
        Query(f"{vid}-{i}", vid, text, duration, windows, phrases) for i, text in enumerate(texts or ["a man"])
    )
    return torch.randn(rows, WIDTH), Sample(vid, duration, queries)


def batch(*videos):
    return [rows for rows, _ in videos], [sample for _, sample in videos]


def whole_scores(model, inputs, samples):
    """The scores of each video's own candidates."""
    return [each.all_scores.trimmed() for each in model.predict(inputs, samples)]


def write_video(path, colours, times=None, rate=10, start=0.0, rotation=0, options=None, sound=False):
    """A video whose frames are these grey levels or images, shown at these times."""
    from fractions import Fraction

    import av

    with av.open(str(path), "w", options=options or {}) as out:
        stream = out.add_stream("libx264", rate, {"qp": "0", "preset": "ultrafast"})
        audio = out.add_stream("aac", 8000, layout="mono") if sound else None
        images = [np.full((32, 48, 3), c, np.uint8) if np.ndim(c) < 2 else c for c in colours]
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        stream.codec_context.time_base = tick = Fraction(1, 90_000)
        if rotation:
            stream.set_display_rotation(rotation)
        for i, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts, frame.time_base = round((start + (times[i] if times else i / rate)) / tick), tick
            out.mux(stream.encode(frame))
        out.mux(stream.encode())
        if audio:
            write_tone(out, audio, len(images) / rate)
    return Path(path)


def write_tone(out, stream, seconds):
    import av

    frame = av.AudioFrame.from_ndarray(np.sin(np.arange(8000 * seconds, dtype=np.float32))[None], "fltp", "mono")
    frame.rate, frame.pts = 8000, 0
    out.mux(stream.encode(frame))
    out.mux(stream.encode())
