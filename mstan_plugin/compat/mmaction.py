"""Importing MMAction2's models from its wheel."""

import importlib.util
import sys
import traceback
import types
import warnings

from ..errors import InputError

# The package that fails, the module to stand in for, and the names that are imported from it.
_STAND_INS = {
    "mmaction.models.localizers.drn": ("mmaction.models.localizers.drn.drn", ["DRN"]),
    "mmaction.models.multimodal": ("mmaction.models.multimodal", []),
}


def _stand_in_for_cause(error: ImportError) -> None:
    importing = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__)}
    for package, (module, names) in _STAND_INS.items():
        if package in {error.name, *importing}:
            sys.modules[module] = types.ModuleType(module)
            vars(sys.modules[module]).update(dict.fromkeys(names))
            return
    raise error


def import_models() -> None:
    """Import `mmaction.models`, with empty stand-ins for two modules if they cannot be imported.

    The wheel lacks `localizers.drn`, and `multimodal` needs transformers 4 and timm. No recogniser
    uses either.
    """
    if importlib.util.find_spec("mmaction") is None:
        raise InputError("This extractor needs MMAction2. Run: pip install --no-deps mmaction2==1.2.0 einops scipy")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Fail to import")  # of mmcv's compiled operators
        for _ in _STAND_INS:
            try:
                importlib.import_module("mmaction.models")
                return
            except ImportError as error:
                _stand_in_for_cause(error)
        importlib.import_module("mmaction.models")
