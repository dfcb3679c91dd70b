"""Find the moment of a video that a sentence describes."""

import importlib
from typing import Any

from .errors import InputError, InputWarning

__version__ = "0.5.0"

_MODULES = {
    "GroundingInferencer": "apis.inferencer",
    "Hit": "search.hits",
    "Library": "search.library",
    "check": "apis.data_check",
    "check_config": "apis.readiness",
    "evaluate": "apis.evaluation",
    "extract": "apis.extraction",
    "index": "apis.locate",
    "locate": "apis.locate",
    "test": "apis.runs",
    "train": "apis.runs",
}
__all__ = ["InputError", "InputWarning", "__version__", *_MODULES]


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `mstan --help` and `mstan eval` must not pay.
    if name in _MODULES:
        return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
