"""Importing MMAction2's models from its wheel."""

import importlib.util
import sys
import types

from ..errors import InputError


def import_models() -> None:
    """Import `mmaction.models`, with empty stand-ins for the two modules that cannot be imported.

    The wheel lacks `localizers.drn`, and `multimodal` needs transformers 4. No recogniser uses either.
    """
    if importlib.util.find_spec("mmaction") is None:
        raise InputError("This extractor needs MMAction2. Run: pip install --no-deps mmaction2==1.2.0 einops scipy")
    for _ in range(2):
        try:
            importlib.import_module("mmaction.models")
            return
        except ImportError as error:
            if "localizers.drn" in str(error):
                for name in ("mmaction.models.localizers.drn", "mmaction.models.localizers.drn.drn"):
                    sys.modules[name] = types.ModuleType(name)
                    sys.modules[name].__dict__["DRN"] = None
            elif "transformers" in str(error):
                sys.modules["mmaction.models.multimodal"] = types.ModuleType("mmaction.models.multimodal")
            else:
                raise
    importlib.import_module("mmaction.models")
