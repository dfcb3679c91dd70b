"""One hook a file. Importing this registers them."""

from . import checkpoint, freeze, grounding, loss_weight, model_selection, progress, score_map, visualization  # noqa: F401
