"""Sentences in the space of the rows that an image-text model, a video-text model or a sentence encoder made."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..cache import folder_fingerprint, key_of
from ..compat.hub import from_pretrained, hub_commit, split_revision
from ..errors import InputError
from .huggingface import load_tower, vectors_of
from .text_cache import TextEmbeddingCache

_TEXTS_AT_ONCE = 64
_WORTH_KEEPING = 32  # texts, which then go to the cache too
# These were trained on text padded to its full length, and read the padding.
_READ_PADDING = ("siglip", "siglip2")


class TextEncoder:
    """Puts sentences in the space of a model's rows. It is no module, so checkpoints hold no copy of it.

    Args:
        model: A name on the hub, `NAME@REVISION` or a folder. A sentence encoder's vector is the mean of its tokens'.
    """

    def __init__(self, model: str) -> None:
        from transformers import AutoConfig, AutoModel, AutoTokenizer

        name, commit = split_revision(model)[0], hub_commit(model)
        self.name, self.has_images = name, hasattr(from_pretrained(AutoConfig, name, commit), "vision_config")
        if self.has_images:
            self.model = load_tower(name, "text", commit)
        else:
            self.model = from_pretrained(AutoModel, name, commit, dtype=torch.float32)
        self.tokenizer = from_pretrained(AutoTokenizer, name, commit)
        self._remembered, self._key = TextEmbeddingCache(), key_of(commit or folder_fingerprint(name))
        config = self.model.config.get_text_config()
        if not hasattr(config, "max_position_embeddings") or config.is_encoder_decoder:
            raise InputError(f"{name}: neither an image-text model nor a sentence encoder. Try siglip2, xclip or clip.")
        self.most_tokens = min(config.max_position_embeddings, self.tokenizer.model_max_length)

    def can_read(self, text: str) -> bool:
        """Whether a text is short enough to be read at once."""
        return len(self.tokenizer(text.lower(), verbose=False)["input_ids"]) <= self.most_tokens

    def _parts(self, text: str) -> list[str]:
        """The text, halved until each part is short enough to be read."""
        if len(text) < 2 or self.can_read(text):
            return [text]
        words = text.split()
        pieces, joint = (words, " ") if len(words) > 1 else (list(text), "")
        half = len(pieces) // 2
        return self._parts(joint.join(pieces[:half])) + self._parts(joint.join(pieces[half:]))

    def _encode(self, texts: list[str]) -> Tensor:
        reads_padding = self.model.config.model_type in _READ_PADDING
        tokens = self.tokenizer(
            texts,
            padding="max_length" if reads_padding else "longest",
            truncation=True,
            max_length=self.most_tokens,
            return_attention_mask=not reads_padding,
            return_token_type_ids=False,
            return_tensors="pt",
        ).to(self.model.device)
        if self.has_images:
            return vectors_of(self.model.get_text_features(**tokens), self.name)
        mask = tokens["attention_mask"][..., None]
        return (self.model(**tokens).last_hidden_state * mask).sum(1) / mask.sum(1)

    def _read(self, texts: list[str]) -> Tensor:
        """A text that is too long to read at once is the mean direction of its parts."""
        parts = [self._parts(text.lower()) for text in texts]  # in lower case, as SigLIP and CLIP were trained
        flat = [part for own in parts for part in own]
        groups = (flat[i : i + _TEXTS_AT_ONCE] for i in range(0, len(flat), _TEXTS_AT_ONCE))
        vectors = torch.cat([self._encode(group) for group in groups]).split([len(own) for own in parts])
        return torch.stack([own[0] if len(own) == 1 else F.normalize(own).mean(0) for own in vectors])

    def __call__(self, texts: list[str], device: torch.device | None = None) -> Tensor:
        """(len(texts), width), each computed once. The model moves to `device` if it has any to compute."""
        device, new = device or self.model.device, {text for text in texts if text not in self._remembered}
        if new and self.model.device != device:
            self.model.to(device)
        if len(new) >= _WORTH_KEEPING:
            self._remembered.prepare(texts, self._read, device, self._key)
        return self._remembered(texts, self._read, device)

    def __deepcopy__(self, memo: dict) -> "TextEncoder":
        return self  # it never changes, so a weight average can share it
