"""A pretrained text encoder from Hugging Face."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from ...cache import key_of
from ...compat.hub import from_pretrained, hub_commit, known_commit
from ...errors import InputError
from ...extraction.text_cache import TextEmbeddingCache, weights_digest
from ...ops.devices import send
from ...ops.matmul import use_fastest_linear
from ...registry import MODELS

# These take a mask that is ready for attention. Of a plain one they ask whether it is all true, and wait for a GPU.
_ACCEPT_4D_MASKS = ("bert", "distilbert", "roberta", "xlm-roberta")
_BATCH_TOKENS, _MIN_TOKENS = 4096, 128


def _length_buckets(texts: list[Tensor]) -> Iterator[list[Tensor]]:
    """Batches of texts that come longest first, so that short phrases are not padded to sentences."""
    group = texts[:1]
    for tokens in texts[1:]:
        longest = len(group[0])
        full = longest * (len(group) + 1) > _BATCH_TOKENS
        worth_a_new_pass = 2 * len(tokens) <= longest and longest * len(group) >= _MIN_TOKENS
        if full or worth_a_new_pass:
            yield group
            group = []
        group.append(tokens)
    yield group


def _leave_out_encoder(module: Any, state: dict, prefix: str, _: object) -> None:
    if module.is_on_hub:
        for key in [key for key in state if key.startswith(f"{prefix}encoder.")]:
            del state[key]


def _keep_encoder(module: Any, state: dict, prefix: str, *_: object) -> None:
    if any(key.startswith(f"{prefix}encoder.") for key in state):
        module._cache.clear()
    elif module.source:
        state.update(module.encoder.state_dict(prefix=f"{prefix}encoder."))


def _download(source: dict[str, str]) -> Any:
    """The very encoder that a checkpoint names, though the hub may have moved on."""
    from transformers import AutoModel

    # Most commits leave the weights as they are, so the cached one may save a download.
    for revision in filter(None, (known_commit(source["name"]), source["revision"])):
        encoder = from_pretrained(AutoModel, source["name"], revision, dtype=torch.float32)
        if weights_digest(encoder) == source["digest"]:
            return encoder
    raise InputError(f"{source['name']}: is not the text encoder that this model was trained with. Get that one.")


@MODELS.register_module()
class TransformerText(nn.Module):
    """The mean of an encoder's tokens, special ones included, and a LayerNorm.

    Args:
        channels: The model's width, which every text backbone is told. The encoder keeps its own.
        name: A model on the Hugging Face hub, or a folder.
        frozen: Never train the encoder. Each text is then encoded once and cached.
        standalone: Put a frozen encoder from the hub in checkpoints too. They otherwise only name it.
        assets: What `export` returned, in place of the download.
    """

    adjustable = ("name", "frozen", "standalone", "assets")

    def __init__(
        self,
        channels: int,
        name: str = "distilbert/distilbert-base-uncased",
        frozen: bool = False,
        standalone: bool = False,
        assets: dict | None = None,
    ) -> None:
        from tokenizers import Tokenizer
        from transformers import AutoConfig, AutoModel, AutoTokenizer

        super().__init__()
        self.source: dict[str, str] | None = (assets or {}).get("source")
        if assets is None:
            self.encoder = from_pretrained(AutoModel, name, dtype=torch.float32)
            if self.encoder.config.is_encoder_decoder or self.encoder.config.sub_configs:
                raise InputError(f"{name}: not a plain text encoder. Name one such as BERT, RoBERTa or MiniLM.")
            tokenizer = from_pretrained(AutoTokenizer, name)
            self.tokenizer = tokenizer.backend_tokenizer
            positions = getattr(self.encoder.config, "max_position_embeddings", 512)
            self.tokenizer.enable_truncation(min(tokenizer.model_max_length, positions))
            self.tokenizer.no_padding()
            if frozen and (revision := hub_commit(name)):
                self.source = {"name": name, "revision": revision, "digest": weights_digest(self.encoder)}
        elif self.source:
            self.encoder, self.tokenizer = _download(self.source), Tokenizer.from_str(assets["tokenizer"])
        else:
            # The keys that choose an implementation can name code on the hub.
            stored = {key: value for key, value in json.loads(assets["config"]).items() if "implementation" not in key}
            config = AutoConfig.for_model(**stored)
            self.encoder = AutoModel.from_config(config, trust_remote_code=False)
            self.tokenizer = Tokenizer.from_str(assets["tokenizer"])
        self.frozen, self.standalone = frozen, standalone
        use_fastest_linear(self.encoder)
        self.encoder.requires_grad_(not frozen)
        self.out_channels = self.encoder.config.hidden_size
        self.norm = nn.LayerNorm(self.out_channels)
        self._cache = TextEmbeddingCache()
        self.register_state_dict_post_hook(_leave_out_encoder)
        self.register_load_state_dict_pre_hook(_keep_encoder)
        self.train()

    @property
    def is_on_hub(self) -> bool:
        """Whether checkpoints can do without the encoder's weights."""
        if self.source is None or self.standalone or not self.frozen:
            return False
        return weights_digest(self.encoder) == self.source["digest"]

    def train(self, mode: bool = True) -> "TransformerText":
        super().train(mode)
        self.encoder.train(mode and not self.frozen)
        return self

    def export(self) -> dict:
        """What a checkpoint needs besides the weights."""
        config = {**self.encoder.config.to_dict(), "_name_or_path": ""}
        assets = {"config": json.dumps(config), "tokenizer": self.tokenizer.to_str()}
        return assets | {"source": self.source} if self.is_on_hub else assets

    def unknown_words(self, text: str) -> list[str]:
        unknown, encoding = getattr(self.tokenizer.model, "unk_token", None), self.tokenizer.encode(text)
        return [
            text[start:stop]
            for token, (start, stop) in zip(encoding.tokens, encoding.offsets, strict=True)
            if token == unknown and text[start:stop].isalnum()
        ]

    def _sums(self, group: list[Tensor]) -> Tensor:
        """The sum of each text's tokens."""
        device, config = self.norm.weight.device, self.encoder.config
        ids = send(nn.utils.rnn.pad_sequence(group, True, -1), device)
        real = ids >= 0
        ready = config.model_type in _ACCEPT_4D_MASKS and config._attn_implementation == "sdpa"
        mask = real[:, None, None] if ready else real.long()
        states = self.encoder(
            input_ids=ids.where(real, config.pad_token_id or 0), attention_mask=mask
        ).last_hidden_state
        return (states.float() * real[..., None]).sum(1)

    def _encode(self, texts: list[str]) -> Tensor:
        # A text that is longer than the encoder reads goes in parts.
        parts = [
            (index, torch.tensor(part.ids or [0]))
            for index, encoding in enumerate(self.tokenizer.encode_batch(texts))
            for part in (encoding, *encoding.overflowing)
        ]
        parts.sort(key=lambda part: -len(part[1]))
        sums = torch.cat([self._sums(group) for group in _length_buckets([tokens for _, tokens in parts])])
        owners, lengths = send([(index, len(tokens)) for index, tokens in parts], sums.device).T
        counts = lengths.new_zeros(len(texts)).index_add(0, owners, lengths)
        return sums.new_zeros(len(texts), sums.shape[1]).index_add(0, owners, sums) / counts[:, None]

    def prepare(self, texts: Iterable[str]) -> None:
        """If it is frozen, get ready for these texts."""
        if self.frozen:
            key = key_of(weights_digest(self.encoder), self.encoder.config.model_type, self.tokenizer.to_str())
            self._cache.prepare(texts, self._encode, self.norm.weight.device, key)

    def forward(self, texts: list[str]) -> Tensor:
        """(len(texts), out_channels)."""
        if self.frozen:
            return self.norm(self._cache(texts, self._encode, self.norm.weight.device))
        return self.norm(self._encode(texts))
