"""A pretrained text encoder from Hugging Face."""

import json

import torch
from torch import Tensor, nn

from ...compat.hub import from_pretrained
from ...errors import InputError
from ...registry import MODELS
from .memory import TextMemory

_TOKENS_AT_ONCE = 4096


@MODELS.register_module()
class TransformerText(nn.Module):
    """The mean of an encoder's tokens, special ones included, and a LayerNorm.

    Args:
        channels: The model's width, which every text backbone is told. The encoder keeps its own.
        name: A model on the Hugging Face hub, or a folder.
        frozen: Never train the encoder. Each text is then encoded once and remembered.
        assets: What `export` returned, in place of the download.
    """

    def __init__(
        self,
        channels: int,
        name: str = "distilbert/distilbert-base-uncased",
        frozen: bool = False,
        assets: dict | None = None,
    ) -> None:
        from tokenizers import Tokenizer
        from transformers import AutoConfig, AutoModel, AutoTokenizer

        super().__init__()
        if assets is None:
            self.encoder = from_pretrained(AutoModel, name, dtype=torch.float32)
            if self.encoder.config.is_encoder_decoder or self.encoder.config.sub_configs:
                raise InputError(f"{name}: not a plain text encoder. Name one such as BERT, RoBERTa or MiniLM.")
            tokenizer = from_pretrained(AutoTokenizer, name)
            self.tokenizer = tokenizer.backend_tokenizer
            positions = getattr(self.encoder.config, "max_position_embeddings", 512)
            self.tokenizer.enable_truncation(min(tokenizer.model_max_length, positions))
            self.tokenizer.no_padding()
        else:
            config = AutoConfig.for_model(**json.loads(assets["config"]))
            self.encoder = AutoModel.from_config(config, trust_remote_code=False)
            self.tokenizer = Tokenizer.from_str(assets["tokenizer"])
        self.frozen = frozen
        self.encoder.requires_grad_(not frozen)
        self.out_channels = self.encoder.config.hidden_size
        self.norm = nn.LayerNorm(self.out_channels)
        self._remembered = TextMemory()
        self.register_load_state_dict_post_hook(self._forget)
        self.train()

    @staticmethod
    def _forget(module: "TransformerText", _: object) -> None:
        module._remembered.clear()

    def train(self, mode: bool = True) -> "TransformerText":
        super().train(mode)
        self.encoder.train(mode and not self.frozen)
        return self

    def export(self) -> dict:
        """What a checkpoint needs besides the weights."""
        config = {**self.encoder.config.to_dict(), "_name_or_path": ""}
        return {"config": json.dumps(config), "tokenizer": self.tokenizer.to_str()}

    def _encode(self, texts: list[str]) -> Tensor:
        tokens = [torch.tensor(encoding.ids or [0]) for encoding in self.tokenizer.encode_batch(texts)]
        order = sorted(range(len(texts)), key=lambda i: -len(tokens[i]))
        # Texts of similar length go together, so that short phrases are not padded to sentences.
        groups: list[list[Tensor]] = []
        for i in order:
            longest = len(groups[-1][0]) if groups else 0
            full = longest * (len(groups[-1]) + 1) > _TOKENS_AT_ONCE if groups else True
            if full or (2 * len(tokens[i]) <= longest and longest * len(groups[-1]) >= 128):
                groups.append([])
            groups[-1].append(tokens[i])
        means = []
        for group in groups:
            ids = nn.utils.rnn.pad_sequence(group, True, -1).to(self.norm.weight.device)
            mask = ids >= 0
            ids = ids.masked_fill(~mask, self.encoder.config.pad_token_id or 0)
            states = self.encoder(input_ids=ids, attention_mask=mask.long()).last_hidden_state
            means.append((states.float() * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))
        return torch.cat(means)[torch.tensor(order).argsort()]

    def forward(self, texts: list[str]) -> Tensor:
        """(len(texts), out_channels)."""
        if self.frozen:
            return self.norm(self._remembered(texts, self._encode, self.norm.weight.device))
        return self.norm(self._encode(texts))
