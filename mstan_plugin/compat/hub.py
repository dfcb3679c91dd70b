"""Loading from Hugging Face: from its cache without the network, at a known commit, and without its noise.

A model is a folder, a name on the hub, or `NAME@REVISION`.
"""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..errors import InputError, WriteError
from ..files import replacing

# The presets' commits. Features and checkpoints that record no commit were made with these, so they never change.
PINNED = {
    "google/siglip2-base-patch16-224": "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "microsoft/xclip-base-patch32": "a2e27a78a2b5d802e894b8a1ef14f3a8ce490963",
    "openai/clip-vit-base-patch32": "3d74acf9a28c67741b2f4f2ea7635f0aaf6f0268",
    "timm/vgg16.tv_in1k": "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
}
_WEIGHTS = (".safetensors", ".bin", ".zip")
_TIMEOUT_SECONDS = 10


def split_revision(model: str) -> tuple[str, str | None]:
    name, _, revision = model.partition("@")
    return (name, revision or None) if _is_on_hub(name) and not os.path.isdir(model) else (model, None)


def _is_on_hub(name: str) -> bool:
    return bool(re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name)) and not os.path.isdir(name)


def _repository(name: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}")


def known_commit(name: str, revision: str | None = None) -> str | None:
    """A revision's commit, if it is known without the hub. By default that of a cached model: a preset's, or main's."""
    ref = _repository(name) / "refs" / (revision or "main")
    commit = ref.read_text().strip() if os.path.isfile(ref) else None
    if revision:
        return revision if re.fullmatch(r"[0-9a-f]{40}", revision) else commit
    cached = {folder.name for folder in _repository(name).glob("snapshots/*")}
    whole = {file.parent.name for file in _repository(name).glob("snapshots/*/*") if file.suffix in _WEIGHTS}
    # Another program may have fetched only the config of a new main.
    choices = filter(None, [PINNED.get(name), commit, *sorted(cached)])
    return max(choices, key=whole.__contains__, default=None)


def _reason(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")


def _ask_hub(name: str, revision: str | None, file: str = "config.json") -> str:
    """A revision's commit. This asks once, where a download would retry for minutes, or wait for ever."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    try:
        commit = get_hf_file_metadata(hf_hub_url(name, file, revision=revision), timeout=_TIMEOUT_SECONDS).commit_hash
        if not commit:
            raise OSError("what answers is not the hub")
    except Exception as error:  # the hub's HTTP library, and so its errors, change with its version
        raise InputError(
            f"{name}{f'@{revision}' if revision else ''}: missing or incomplete in {_repository(name).parent}, and "
            f"cannot be downloaded ({_reason(error)}). Check the name and the connection, or copy the model there."
        ) from None
    if revision != commit:  # a download by commit does not note which branch it was
        with contextlib.suppress(WriteError), replacing(_repository(name) / "refs" / (revision or "main")) as ref:
            ref.write_text(commit)
    return commit


def hub_commit(model: str, revision: str | None = None, file: str = "config.json") -> str | None:
    """The commit that is loaded, or None for a folder."""
    name, own_revision = split_revision(model)
    revision = revision or own_revision or PINNED.get(name)
    return (known_commit(name, revision) or _ask_hub(name, revision, file)) if _is_on_hub(name) else None


def _load(model: str, revision: str | None, file: str, load: Callable[..., Any]) -> Any:
    """Call `load` with a folder, and only if the cache lacks something with the name and the commit."""
    name, commit = split_revision(model)[0], hub_commit(model, revision, file)
    if commit is None and not os.path.isdir(name):
        raise InputError(f"{name}: no such folder. Give a folder that holds the model, or its name on the hub.")
    try:
        if commit:
            # By name, transformers asks the hub about some tokenizers even with `local_files_only`.
            if (snapshot := _repository(name) / "snapshots" / commit).is_dir():
                with contextlib.suppress(OSError, ValueError):
                    return load(str(snapshot), None)
            _ask_hub(name, commit, file)
        return load(name, commit)
    except InputError:
        raise
    except ImportError as error:
        raise InputError(f"{name}: {_reason(error)}. Install it, and try again.") from None
    except Exception as error:  # each format, and each step of a download, fails in its own ways
        fix = (
            f"Check the connection, or delete {_repository(name)} to download it anew" if commit else "Check its files"
        )
        raise InputError(f"{name}: cannot load this model ({_reason(error)}). {fix}.") from None


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging._tqdm_active
    logging.set_verbosity_error()
    logging._tqdm_active = False  # `disable_progress_bar` would hide downloads too
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging._tqdm_active = had_bars


def from_pretrained(kind: Any, model: str, revision: str | None = None, **options: Any) -> Any:
    """`kind.from_pretrained`, less its report and its bar for the weights, and with one clear error."""

    def load(place: str, commit: str | None) -> Any:
        loaded = kind.from_pretrained(place, revision=commit or "main", trust_remote_code=False, **options)
        tokenizer = getattr(loaded, "tokenizer", loaded)
        # Without its files, transformers makes a tokenizer that knows no word.
        if hasattr(tokenizer, "added_tokens_decoder") and tokenizer.vocab_size <= len(tokenizer.added_tokens_decoder):
            raise OSError("its tokenizer's vocabulary is missing")
        return loaded

    with _quiet():
        return _load(model, revision, "config.json", load)


def hub_file(model: str, file: str, revision: str | None = None) -> str:
    """The path of one of a model's files."""
    from transformers.utils import cached_file

    return _load(model, revision, file, lambda place, commit: cached_file(place, file, revision=commit))
