"""Find the moment of a video that a sentence describes."""

from typing import Any

__version__ = "0.2.0"
__all__ = ["GroundingInferencer", "InputError", "__version__"]

from .errors import InputError


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `mstan --help` and `mstan eval` must not pay.
    if name == "GroundingInferencer":
        from .apis.inferencer import GroundingInferencer

        return GroundingInferencer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
