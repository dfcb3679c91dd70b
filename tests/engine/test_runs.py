"""Whole runs: killed, resumed, in several processes, and through other projects' tools."""

import importlib.util
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, WIDTH, best, read_jsonl, train_args, write_image_text_model, write_video

from mstan_plugin.compat import checkpoints

ENVIRONMENT = {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "CUDA_VISIBLE_DEVICES": "",
    "PYTHONPATH": f".{os.pathsep}{ROOT}",  # this checkout, whichever one is installed
}
TRM_SCHEDULE = "custom_hooks.0.epochs=1", "custom_hooks.1.epochs=1", "model.text_backbone.frozen=False"


def run(*command, status=0, **variables):
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=os.environ | ENVIRONMENT | variables
    )
    assert result.returncode == status, result.stdout[-2000:] + result.stderr[-4000:]
    return result.stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def weights(path):
    return checkpoints.load(path)["state_dict"]


KILL = """
import os, signal, sys, torch
from mstan_plugin.cli.main import main

def save(checkpoint, file, save=torch.save):
    if "optimizer" in checkpoint and checkpoint["meta"]["epoch"] == 3:
        file.write(b"half a checkpoint")
        file.flush()
        os.kill(os.getpid(), signal.SIGKILL)
    save(checkpoint, file)

torch.save = save
main(sys.argv[1:])
"""


@pytest.mark.parametrize("config", ["trm-small_custom", "mstrm-small_custom"])
@pytest.mark.skipif(torch.cuda.is_available(), reason="runs repeat exactly only on a CPU")
def test_a_run_killed_while_saving_ends_as_an_unbroken_one(config, data, bert, mstan):
    options = "train_cfg.max_epochs=4", *(TRM_SCHEDULE if config.startswith("trm") else ())
    whole, killed = (train_args(data, work, *options, config=config, bert=bert) for work in ("whole", "killed"))
    mstan(*whole)
    run(sys.executable, "-c", KILL, *killed, status=-9)
    assert "Resumed after epoch 2" in mstan(*killed, "--resume")
    assert best("whole").name == best("killed").name
    for name in ("epoch_4.pth", best("whole").name):
        torch.testing.assert_close(weights(f"killed/{name}"), weights(f"whole/{name}"), atol=0, rtol=0)
    assert not list(Path("killed").glob(".partial*"))


def test_the_schedule_freezes_the_encoder_and_lowers_the_contrastive_weight(data, bert, mstan):
    from safetensors.torch import load_file

    options = *TRM_SCHEDULE, "default_hooks.checkpoint.max_keep_ckpts=2"
    mstan(*train_args(data, "w", *options, config="trm-small_custom", bert=bert))
    key = "transformer.layer.0.ffn.lin1.weight"
    pretrained = load_file(f"{bert}/model.safetensors")[key]
    first, second = (checkpoints.load(f"w/epoch_{epoch}.pth") for epoch in (1, 2))
    assert torch.equal(first["state_dict"][f"text_backbone.encoder.{key}"], pretrained)
    assert not torch.equal(second["state_dict"][f"text_backbone.encoder.{key}"], pretrained)
    history = second["message_hub"]["log_scalars"]["train/loss_sentence_to_moment"].data[0]
    assert history[-1] < history[0] / 30


EVERY_MODEL = """
import json, sys, torch
from mstan_plugin.cli.main import main
from mstan_plugin.apis import runs

def train(self, train=runs.GroundingRunner.train):
    model = train(self)
    torch.save(model.module.state_dict(), f"{self.work_dir}/rank{self.rank}.pt")

runs.GroundingRunner.train = train
for args in json.load(open("jobs.json")):
    assert main([*args, "--launcher", "pytorch"]) == 0
"""


def test_two_processes_end_with_equal_weights_in_every_model(data, bert):
    import json

    models = dict.fromkeys(["ms2dtan-small_custom", "2dtan-pool_charades-sta_vgg", "mstrm-small_custom"], ())
    models |= dict.fromkeys(["trm_charades-sta_vgg", "mmn_charades-sta_vgg", "mstrm_qvhighlights_clip"], TRM_SCHEDULE)
    models["mstrm-late-small_custom"] = ()
    loading = (
        "data_preprocessor.clip_pool=1",
        "train_dataloader.num_workers=0",
        "val_dataloader.num_workers=0",
        "train_dataloader.batch_size=2",
    )
    jobs = [
        list(map(str, train_args(data, name, *options, *loading, config=name, bert=bert)))
        for name, options in models.items()
    ]
    write_image_text_model("clip-like", width=WIDTH)  # with which few labels are cross-validated
    args = train_args(data, "folds", *loading, config="mstrm-small_custom", bert=bert)
    jobs.append([*map(str, args), "--text-model", "clip-like"])
    Path("jobs.json").write_text(json.dumps(jobs))
    Path("every.py").write_text(EVERY_MODEL)
    run("torchrun", "--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", free_port(), "every.py")
    assert "Cross-validation on" in "".join(log.read_text() for log in Path("folds").glob("*/*.log"))
    for name in [*models, "folds"]:
        torch.testing.assert_close(
            *(torch.load(f"{name}/rank{rank}.pt", weights_only=True) for rank in (0, 1)), atol=0, rtol=0
        )


def test_the_scripts_and_two_process_testing_on_a_set_of_odd_size(data, mstan):
    _, config, *flags = train_args(data, "w", "train_cfg.max_epochs=1")
    run(ROOT / "tools/dist_train.sh", config, 2, *flags, PORT=free_port())
    files, flags = (f"w/{config}.py", best("w")), ("--ann", data / "test.jsonl", "--features", data / "features")
    two = run(ROOT / "tools/dist_test.sh", *files, 2, *flags, "--out", "two.jsonl", PORT=free_port())
    assert two.splitlines()[-1] == mstan("test", *files, *flags, "--out", "one.jsonl").splitlines()[-1]
    for a, b in zip(read_jsonl("one.jsonl"), read_jsonl("two.jsonl"), strict=True):
        assert a["qid"] == b["qid"]
        np.testing.assert_allclose(a["pred_relevant_windows"], b["pred_relevant_windows"], atol=1e-5)


def test_the_slurm_script_passes_its_arguments_whole():
    Path("srun").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    Path("srun").chmod(0o755)
    args = run(
        ROOT / "tools/slurm_train.sh", "gpu", "job", "my config.py", "--amp", PATH=f".:{os.environ['PATH']}", GPUS="16"
    ).splitlines()
    assert args[-4:] == ["my config.py", "--launcher", "slurm", "--amp"]
    assert args[args.index("--ntasks") + 1 : args.index("--ntasks") + 4] == ["16", "--ntasks-per-node", "8"]


@pytest.mark.skipif(not importlib.util.find_spec("mmaction"), reason="MMAction2 is not installed on Arm")
def test_mmaction2s_own_script_trains_our_config(trained):
    script = Path(importlib.util.find_spec("mmaction").origin).parent / ".mim/tools/train.py"
    run(sys.executable, script, trained / "ms2dtan-small_custom.py", "--work-dir", "w", "--seed", 0)
    assert weights(best("w")).keys() == weights(best(trained)).keys()


def test_the_manuals_own_head_trains_and_tensorboard_gets_curves_and_maps(data, mstan, monkeypatch):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    head, config = (
        block.split("```")[0] for block in (ROOT / "docs/extending.md").read_text().split("```python\n")[1:3]
    )
    Path("my_head.py").write_text(head)
    Path("my_config.py").write_text(config)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    mstan(*train_args(data, "w", config="my_config.py"))
    assert "mlp" in " ".join(weights(best("w")))
    events = EventAccumulator(str(next(Path("w").glob("*/vis_data")))).Reload().Tags()
    assert {"loss", "mIoU"} <= set(events["scalars"]) and events["images"] == ["score_maps"]


SLOW_RANK = """
import os, sys, time
from mstan_plugin.cli.main import main
from mstan_plugin.extraction.source import FeatureSource

def outcomes(self, videos, outcomes=FeatureSource.outcomes):
    time.sleep(3 * int(os.environ["RANK"]))
    return outcomes(self, videos)

FeatureSource.outcomes = outcomes
sys.exit(main(["extract", "videos", "--extractor", "pixels", "--out", "f"]))
"""


def test_a_broken_video_in_one_process_does_not_stop_the_others():
    Path("videos").mkdir()
    Path("videos/0.mp4").write_text("broken")
    for i in range(1, 6):
        write_video(f"videos/{i}.mp4", [i])
    Path("slow.py").write_text(SLOW_RANK)
    run(
        "torchrun",
        "--nproc-per-node",
        2,
        "--master-addr",
        "127.0.0.1",
        "--master-port",
        free_port(),
        "slow.py",
        status=1,
    )
    assert sorted(os.listdir("f")) == [f"{i}.npz" for i in range(1, 6)]


def test_several_training_files_share_one_held_out_validation_set(data, mstan):
    args = train_args(data, "w", "train_cfg.max_epochs=1")
    args[args.index("--val-ann")] = "--train-ann"
    mstan(*args)
    assert best("w")


def test_no_thread_of_the_process_group_is_left_at_exit(data):
    """One that is still running as the interpreter ends aborts a finished run now and then."""
    Path("script.py").write_text(
        "import atexit, pathlib, sys\n"
        "names = lambda: [file.read_text() for file in pathlib.Path('/proc/self/task').glob('*/comm')]\n"
        "atexit.register(lambda: pathlib.Path('threads').open('a').writelines(names()))\n"
        "from mstan_plugin.cli.main import program\n"
        "sys.exit(program())\n"
    )
    launch = "-m", "torch.distributed.run", "--nproc-per-node", 2, "--master-port", free_port(), "script.py"
    run(sys.executable, *launch, *train_args(data, "w", "train_cfg.max_epochs=1"), "--launcher", "pytorch")
    threads = Path("threads").read_text()
    assert threads and "gloo" not in threads
