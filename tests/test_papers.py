"""The papers' configs: their authors' settings, and their authors' files."""

import functools
import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import yaml
from helpers import ROOT, narrow_options

from mstan_plugin.config import load_config, shipped_configs
from mstan_plugin.datasets import papers
from mstan_plugin.datasets.wrappers import annotation_splits, dataset_configs

load = functools.cache(load_config)

# The features, their width, seconds a row, rows a clip, N, K, A and k.
MS2DTAN = {
    "ms2dtan_charades-sta_vgg": ("vgg_rgb_features", 4096, 1 / 6, 4, 64, 3, 16, 17),
    "ms2dtan_charades-sta_c3d": ("charades_c3d_fc6_nonoverlap", 4096, 1, 1, 64, 3, 16, 17),
    "ms2dtan_charades-sta_i3d": ("charades_i3d_rgb_25fps", 1024, 0.64, 1, 64, 3, 16, 17),
    "ms2dtan_charades-sta_i3d-finetuned": ("i3d_adam_epoch16_25fps", 1024, 0.64, 1, 64, 3, 16, 17),
    "ms2dtan-dense_charades-sta_c3d": ("charades_c3d_fc6_nonoverlap", 4096, 1, 1, 64, 1, 64, 17),
    "ms2dtan_activitynet_c3d": ("activitynet_c3d_fc6_stride_1s", 4096, None, 1, 64, 3, 16, 17),
    "ms2dtan_activitynet_i3d": ("cmcs_features", 1024, None, 1, 64, 3, 16, 17),
    "ms2dtan_tacos_vgg": ("vgg_fc7", 4096, 1 / 6, 6, 64, 3, 16, 17),
    "ms2dtan_tacos_c3d": ("tacos_c3d_fc6_nonoverlap", 4096, 1, 1, 64, 3, 16, 17),
    "ms2dtan_tacos_i3d": ("i3d_imagenet", 1024, 0.64, 1, 64, 3, 16, 17),
    "ms2dtan-star_tacos_c3d": ("tacos_c3d_fc6_nonoverlap", 4096, 1, 1, 512, 5, 8, 9),
    "ms2dtan-star_tacos_i3d": ("i3d_imagenet", 1024, 0.64, 1, 512, 5, 8, 9),
}
# The features, their width, N, rows a clip, K, A, k, L, and the IoUs between which the target rises.
MAPS = {
    "charades": ("vgg_rgb_features", 4096, 16, 16, 1, 16, 5, 8, 0.5, 1.0),
    "activitynet": ("sub_activitynet_v1-3.c3d", 500, 64, 4, 3, 16, 9, 4, 0.5, 1.0),
    "tacos": ("tall_c3d_features", 4096, 128, 2, 4, 16, 5, 8, 0.3, 0.7),
}
POOL_NMS = {"charades": 0.45, "activitynet": 0.5, "tacos": 0.4}
# The joint width, w, theta, the margin, lambda, E, F, the rate, its milestones, videos a batch and phrase dropout.
TRM = {
    "charades": (512, 1.0, 0.1, 0.4, 0.05, 7, 2, 1e-4, [8, 13], 12, 0.1),
    "activitynet": (256, 0.1, 0.2, 0.3, 0.01, 6, 4, 8e-4, [15], 20, 0.0),
}
# Which settings each row of the paper's Table 4 changes in the full model.
ABLATIONS = {
    "dense": {"neck.scales", "neck.anchors", "head.context.gated"},
    "sparse": {"neck.type", "neck.columns", "head.context.gated"},
    "plain": {"head.context.gated"},
    "pool": {"neck.kind"},
}


def named(*prefixes):
    return [name for name in shipped_configs() if name.startswith(prefixes) and "custom" not in name]


def dataset_of(name):
    return name.split("_")[1].split("-")[0]


def features(cfg):
    (path,) = {dataset.features for dataset in dataset_configs(cfg, "train", "val", "test")}
    return papers.FILES[path].name.removesuffix(".hdf5"), cfg.data_preprocessor.width


def single_map(cfg):
    model, context, target = cfg.model, cfg.model.head.context, cfg.model.losses.iou
    assert (model.time_axis.type, model.neck.type, model.backbone.channels) == ("Resample", "SingleScaleNeck", 512)
    shape = model.time_axis.clips, model.time_axis.clip_pool, model.neck.scales, model.neck.anchors
    return *features(cfg), *shape, context.kernel, context.layers, target.min_iou, target.max_iou


def assert_adam(cfg):
    optimizer = cfg.optim_wrapper.optimizer
    assert (optimizer.type, optimizer.lr, optimizer.get("weight_decay", 0)) == ("Adam", 1e-4, 0)
    loader = cfg.train_dataloader
    assert (loader.batch_size, loader.dataset.max_queries, cfg.train_cfg.max_epochs) == (32, 1, 100)
    assert cfg.test_evaluator.ties == "miss"


@pytest.mark.parametrize("name", MS2DTAN)
def test_ms2dtan_has_its_authors_settings(name):
    cfg = load(name)
    model, spec, context = cfg.model, cfg.data_preprocessor, cfg.model.head.context
    row_seconds = spec.clip_seconds / spec.clip_pool if model.time_axis.type == "Window" else None
    shape = spec.clip_pool, model.time_axis.clips, model.neck.scales, model.neck.anchors, context.kernel
    assert (*features(cfg), row_seconds, *shape) == MS2DTAN[name]
    assert (model.backbone.channels, model.neck.kind, context.layers) == (512, "conv", 2)
    assert (context.gated, model.decoder.iou_threshold) == ("dense" not in name, 0.49)
    assert (model.losses.iou.min_iou, model.losses.iou.max_iou) == (0.5, 1)
    assert "param_scheduler" not in cfg and "clip_grad" not in cfg.optim_wrapper
    assert_adam(cfg)


def flat(part, prefix=""):
    if not isinstance(part, dict):
        return {prefix[:-1]: part}
    return {name: value for key in part for name, value in flat(part[key], f"{prefix}{key}.").items()}


@pytest.mark.parametrize("name", named(*(f"ms2dtan-{row}" for row in ABLATIONS)))
def test_an_ablation_changes_only_its_own_settings(name):
    row, data = name.removeprefix("ms2dtan-").split("_", 1)
    ours, full = (flat(load(each).to_dict()) for each in (name, f"ms2dtan{'-star' * ('tacos' in data)}_{data}"))
    assert {key for key in ours | full if ours.get(key) != full.get(key)} == {f"model.{key}" for key in ABLATIONS[row]}


@pytest.mark.parametrize("name", named("2dtan"))
def test_2dtan_has_its_authors_settings(name):
    cfg, data = load(name), dataset_of(name)
    assert single_map(cfg) == MAPS[data] and not cfg.model.text_backbone.bidirectional
    expected = ("pool", POOL_NMS[data]) if "pool" in name else ("linear", 0.5)
    assert (cfg.model.neck.kind, cfg.model.decoder.iou_threshold) == expected
    plateau = cfg.param_scheduler
    assert (plateau.type, plateau.factor, plateau.patience) == ("ReduceOnPlateauLR", 0.8, 20)
    assert cfg.optim_wrapper.clip_grad.max_norm == 10
    assert_adam(cfg)


@pytest.mark.parametrize("name", named("trm", "mmn"))
def test_trm_has_its_authors_settings(name):
    cfg, data = load(name), dataset_of(name)
    rows_a_clip = {"charades": 2, "activitynet": 4}[data]
    assert single_map(cfg) == (*MAPS[data][:3], rows_a_clip, *MAPS[data][4:])
    head, contrastive, (freeze, fade) = cfg.model.head, cfg.model.losses.contrastive, cfg.custom_hooks
    branch = load("trm_charades-sta_vgg").model.head.phrase_branch if name.startswith("mmn") else head.phrase_branch
    assert TRM[data] == (
        head.joint_channels, branch.weight, contrastive.area_iou, contrastive.margin, contrastive.weight, fade.epochs,
        freeze.epochs, cfg.optim_wrapper.optimizer.lr, cfg.param_scheduler.milestones, cfg.train_dataloader.batch_size,
        branch.dropout,
    )  # fmt: skip
    assert (cfg.train_cfg.max_epochs, cfg.model.decoder.iou_threshold, cfg.test_evaluator.ties) == (18, 0.5, "hit")


def test_every_file_of_every_config_has_a_source_and_a_place_in_the_manual():
    manual = (ROOT / "docs/data.md").read_text()
    for name in named(""):
        for dataset in dataset_configs(load(name), "train", "val", "test"):
            assert set(annotation_splits(dataset.ann_file).values()) <= papers.FILES.keys()
            assert papers.FILES[dataset.features].name in manual and papers.FILES[dataset.features].url in manual


def test_mim_can_filter_every_model_by_its_training_data():
    models = [
        model for file in ROOT.glob("configs/*/metafile.yml") for model in yaml.safe_load(file.read_text())["Models"]
    ]
    trained_on = {model["Name"]: model["Metadata"]["Training Data"] for model in models}
    assert trained_on["2dtan-pool_tacos_c3d-tall"] == trained_on["mstrm_tacos_c3d"] == "TACoS"


def write_tacos(features, ending):
    Path("data/TACoS").mkdir(parents=True)
    with h5py.File(f"data/TACoS/{features}", "w") as file:
        for part in ("train", "val", "test"):
            video = {"fps": 10, "num_frames": 80, "timestamps": [[10, 40]], "sentences": ["a man opens the door"]}
            Path(f"data/TACoS/{part}.json").write_text(json.dumps({f"s-{part}.avi": video}))
            file[f"s-{part}{ending}"] = np.ones((8, 4096), np.float32)


def test_check_lists_all_that_is_missing_at_once(mstan):
    out = mstan("check", "ms2dtan_charades-sta_c3d", status=1)
    assert out.count("is missing") == out.count("from https://") == 5 and "stanfordnlp/glove" in out
    assert "charades_c3d_fc6_nonoverlap.hdf5" in out and "Charades_v1_test.csv" in out
    assert "Did you mean 'ms2dtan_tacos_c3d'" in mstan.fails("check", "ms2dtan_tacos_c3")
    assert "names no annotations" in mstan.fails("check", "mstrm-small_custom")
    assert "tacos_c3d_fc6_nonoverlap.hdf5 from https://" in mstan.fails(
        "train", "ms2dtan_tacos_c3d", "--clip-seconds", 1
    )

    write_tacos("tacos_c3d_fc6_nonoverlap.hdf5", "")
    assert mstan("check", "ms2dtan_tacos_c3d").count("1 of 1 videos are in order") == 3
    assert list(json.loads(mstan("check", "ms2dtan_tacos_i3d", "--json", status=1))["missing"]) == [
        "data/tacos/i3d.hdf5"
    ]
    Path("data/TACoS/tacos_c3d_fc6_nonoverlap.hdf5").rename("data/TACoS/i3d.hdf5")
    assert "4096 wide, but 1024" in mstan.fails("check", "ms2dtan_tacos_i3d")


def test_2dtan_trains_on_its_authors_layout_and_lowers_its_rate(data, mstan):
    name = "2dtan-pool_tacos_c3d-tall"
    write_tacos("tall_c3d_features.hdf5", ".avi")
    options = narrow_options(load(name), data, None) | {
        f"{part}_dataloader.num_workers": 0 for part in ("train", "val")
    }
    options |= {"model.head.context.layers": 1, "default_hooks.logger.interval": 1, "train_cfg.max_epochs": 3}
    options |= {
        "param_scheduler.patience": 0,
        "param_scheduler.threshold": 1000,
        "param_scheduler.threshold_rule": "abs",
    }
    tiny = "--work-dir", "w", "--cfg-options", *(f"{key}={value}" for key, value in options.items())
    mstan("train", name, *tiny)
    (log,) = Path("w").glob("*/*.log")
    assert "lr: 8.0000e-05" in log.read_text()
    assert "one of the inputs" in mstan.fails("test", name, "w/epoch_3.pth", "--out", "data/TACoS/test.json", *tiny)
