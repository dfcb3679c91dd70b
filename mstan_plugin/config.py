"""Config files: those that come with the package, and loading any. Only loading imports MMEngine."""

import difflib
import inspect
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import InputError, suggest
from .files import PathLike, writing_in

if TYPE_CHECKING:
    from mmengine.config import Config

SHIPPED = (Path(__file__).parent / ".mim" / "configs").resolve()
_KEYS_BESIDE_RUNNER = {
    "activation_checkpointing", "compile", "custom_imports", "efficient_conv_bn_eval", "find_unused_parameters",
    "fit_features", "fit_scales", "import_folders", "model_wrapper_cfg", "runner_type", "sync_bn",
}  # fmt: skip


def shipped_configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("[!_]*/*.py"))}


def is_config(argument: str) -> bool:
    """Whether something is meant for a config: a Python file, or no file and about a shipped one's name."""
    if argument.endswith(".py"):
        return True
    return not os.path.exists(argument) and bool(difflib.get_close_matches(argument, shipped_configs(), 1, 0.8))


def nested_values(config: Any) -> Iterator[Any]:
    """A config and every value in it, however deep, each dict or list before its contents."""
    yield config
    if isinstance(config, Mapping | list | tuple):
        for value in config.values() if isinstance(config, Mapping) else config:
            yield from nested_values(value)


def _look_for_modules_in(folders: Iterable[PathLike]) -> None:
    for folder in (Path(folder).resolve() for folder in folders):
        if not folder.is_relative_to(SHIPPED) and str(folder) not in sys.path:
            sys.path.append(str(folder))


def load_config(config: PathLike, options: dict[str, Any] | None = None) -> "Config":
    """Read a config from its file or by a shipped one's name, with these keys overridden."""
    from mmengine.config import Config
    from mmengine.runner import Runner
    from mmengine.utils import import_modules_from_strings

    from . import registry  # noqa: F401  (lets `_base_` name this package)

    path = Path(config)
    if not path.is_file():
        shipped = shipped_configs()
        if path.stem not in shipped or path.parent.name not in ("", shipped[path.stem].parent.name):
            close = difflib.get_close_matches(path.stem, shipped, 1, 0)
            raise InputError(f"{config}: no such config file or shipped config. Did you mean {close[0]!r}?")
        path = shipped[path.stem]
    # `custom_imports` finds modules beside the config, as a script does.
    _look_for_modules_in([path.resolve().parent])
    try:
        with writing_in(tempfile.gettempdir()):  # where MMEngine copies it to
            cfg = Config.fromfile(path, import_custom_modules=False)
        _look_for_modules_in(cfg.get("import_folders") or [])
        import_modules_from_strings(**cfg.get("custom_imports") or {"imports": None})
        cfg.merge_from_dict(options or {})
    except InputError:
        raise
    except Exception as error:  # a config is a program, and can raise anything
        raise InputError(f"{path}: cannot load this config ({type(error).__name__}: {error}). Correct it.") from None
    known = {*inspect.signature(Runner.__init__).parameters} - {"self", "cfg"} | _KEYS_BESIDE_RUNNER
    # A config may have variables of its own, so only a near miss counts as a typing error there.
    overridden = {key.partition(".")[0] for key in options or {}}
    for key in set(cfg) - known:
        if key in overridden or difflib.get_close_matches(key, known, 1, 0.88):
            raise InputError(f"{path}: nothing reads the config key {key!r}. {suggest(key, known)}")
    return cfg
