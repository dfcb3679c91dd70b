"""Reaching a Runner's model and datasets through MMEngine's wrappers."""

from typing import Any

from mmengine.hooks import EMAHook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner

from ..datasets.grounding import GroundingDataset, grounding_datasets
from ..structures.query import Query


def unwrapped_model(runner: Runner) -> Any:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


def loop_datasets(*loops: Any) -> list[GroundingDataset]:
    return [dataset for loop in loops if loop for dataset in grounding_datasets(loop.dataloader.dataset)]


def loop_queries(*loops: Any) -> list[Query]:
    return [query for dataset in loop_datasets(*loops) for query in dataset.queries]


def averaged_models(runner: Runner) -> list[Any]:
    """The copies of the model that hold a weight average. Checkpoints save these."""
    return [hook.ema_model.module for hook in runner.hooks if isinstance(hook, EMAHook)]


def set_trust(runner: Runner, trust: float) -> None:
    """Also in a weight average, which would only take it over at the next training step."""
    for model in (unwrapped_model(runner), *averaged_models(runner)):
        model.trust.fill_(trust)
