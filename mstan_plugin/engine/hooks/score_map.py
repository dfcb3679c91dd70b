from collections.abc import Sequence
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from ...registry import HOOKS


@HOOKS.register_module()
class ScoreMapHook(Hook):
    """Draw a validation query's score maps for the visualiser's backends, such as TensorBoard."""

    def after_val_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Sequence | None = None
    ) -> None:
        if batch_idx == 0 and runner.rank == 0 and outputs:
            from ...visualization.visualizer import picture

            runner.visualizer.add_image("score_maps", picture(outputs[0], 0), runner.epoch)
