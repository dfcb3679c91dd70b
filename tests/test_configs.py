from pathlib import Path

import pytest
import torch
import yaml
from helpers import ROOT, WIDTH, narrow_options
from mmengine.runner import Runner

from mstan_plugin.config import load_config, shipped_configs
from mstan_plugin.datasets.wrappers import dataset_configs

SHIPPED = shipped_configs()


def steps(cfg, data, bert):
    """Take a training step and a test step through a plain Runner, on tiny data."""
    cfg.merge_from_dict(narrow_options(cfg, data, bert))
    cfg.work_dir, cfg.log_level, cfg.experiment_name = "work", "ERROR", Path.cwd().name
    cfg.data_preprocessor.update(width=WIDTH, clip_seconds=cfg.data_preprocessor.clip_pool)
    for part in ("train", "val", "test"):
        cfg[f"{part}_dataloader"].update(num_workers=0, batch_size=2)
        for dataset in dataset_configs(cfg, part):
            file = str(data / f"{part}.jsonl")
            splits = dataset["ann_file"] if isinstance(dataset["ann_file"], dict) else None
            dataset.update(ann_file=dict.fromkeys(splits, file) if splits else file, features=str(data / "features"))
    runner = Runner.from_cfg(cfg)
    before = [parameter.clone() for parameter in runner.model.parameters()]
    losses = runner.model.train_step(next(iter(runner.train_dataloader)), runner.build_optim_wrapper(cfg.optim_wrapper))
    assert losses["loss"].isfinite() and not all(map(torch.equal, runner.model.parameters(), before))
    with torch.no_grad():
        outputs = runner.model.eval().test_step(next(iter(runner.test_dataloader)))
    runner.test_evaluator.process(outputs)
    assert any(key.endswith("mIoU") for key in runner.test_evaluator.evaluate(2))


@pytest.fixture(autouse=True)
def _quick_runner(monkeypatch):
    for slow in ("_log_env", "dump_config"):
        monkeypatch.setattr(Runner, slow, lambda *args: None)


@pytest.mark.parametrize("name", SHIPPED)
def test_every_config_trains_and_tests(name, data, bert):
    steps(load_config(name), data, bert)


@pytest.mark.parametrize(
    ("model", "dataset"),
    [("trm", "tacos_vgg"), ("2dtan", "qvhighlights_clip"), ("ms2dtan-star", "activitynet-cd_c3d-pca")],
)
def test_four_bases_from_the_package_make_a_config(model, dataset, data, bert):
    bases = [f"models/{model}", f"datasets/{dataset}", "schedules/adam_100e", "default_runtime"]
    Path("mine.py").write_text(f"_base_ = {[f'mstan_plugin::_base_/{base}.py' for base in bases]}")
    steps(load_config("mine.py"), data, bert)


def test_the_model_index_lists_every_config():
    metafiles = yaml.safe_load((ROOT / "model-index.yml").read_text())["Import"]
    listed = [
        ROOT / model["Config"] for file in metafiles for model in yaml.safe_load((ROOT / file).read_text())["Models"]
    ]
    assert sorted(listed) == sorted((ROOT / "configs").glob("[!_]*/*.py"))
