"""Importing MMAction2's models from its wheel."""

import importlib.util
import sys
import traceback
import types
import warnings

from ..errors import InputError


def _stand_in(name: str, **attributes: object) -> None:
    sys.modules[name] = types.ModuleType(name)
    vars(sys.modules[name]).update(attributes)


def import_models() -> None:
    """Import `mmaction.models`, with empty stand-ins for two modules if they cannot be imported.

    The wheel lacks `localizers.drn`, and `multimodal` needs transformers 4 and timm. No recogniser
    uses either.
    """
    if importlib.util.find_spec("mmaction") is None:
        raise InputError("This extractor needs MMAction2. Run: pip install --no-deps mmaction2==1.2.0 einops scipy")
    for attempts_left in (2, 1, 0):
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Fail to import")  # of mmcv's compiled operators
                importlib.import_module("mmaction.models")
            return
        except ImportError as error:
            if attempts_left and "localizers.drn" in str(error):
                _stand_in("mmaction.models.localizers.drn.drn", DRN=None)
            elif attempts_left and "multimodal" in traceback.format_exc():
                _stand_in("mmaction.models.multimodal")
            else:
                raise
