"""The vectors of a frozen text encoder, each computed once."""

from collections.abc import Callable

import torch
from torch import Tensor

_MOST_TEXTS = 200_000


class TextMemory(dict[str, Tensor]):
    def __call__(self, texts: list[str], encode: Callable[[list[str]], Tensor], device: torch.device) -> Tensor:
        if len(self) > _MOST_TEXTS:
            self.clear()
        if new := [text for text in dict.fromkeys(texts) if text not in self]:
            with torch.no_grad(), torch.autocast(device.type, enabled=False):  # it serves every precision
                self.update(zip(new, encode(new).cpu(), strict=True))
        return torch.stack([self[text] for text in texts]).to(device)
