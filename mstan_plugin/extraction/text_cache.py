"""The embeddings of a frozen text encoder, each computed once. Those of a dataset are kept between runs."""

import contextlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
import xxhash
from torch import Tensor, nn

from .. import cache, progress
from ..ops.devices import send, without_autocast

Encode = Callable[[list[str]], Tensor]
_MAX_TEXTS = 500_000
_BATCH_SIZE = 512


def weights_digest(encoder: nn.Module) -> str:
    digest = xxhash.xxh3_128()
    for _, weight in sorted(encoder.named_parameters()):
        digest.update(weight.detach().float().contiguous().cpu().numpy().data)
    return digest.hexdigest()


def _id(text: str) -> bytes:
    return xxhash.xxh3_128_digest(text.encode(errors="surrogatepass"))


@contextlib.contextmanager
def _best_effort(path: Path) -> Iterator[None]:
    """If the cache is full, read-only or damaged, the embeddings are only made again."""
    try:
        yield
    except (sqlite3.OperationalError, OSError):
        pass
    except (sqlite3.DatabaseError, UnicodeError):
        with contextlib.suppress(OSError):
            cache.delete(path)


def _read(path: Path, texts: Iterable[str]) -> dict[str, Tensor]:
    found = {}
    with _best_effort(path), contextlib.closing(sqlite3.connect(path, timeout=60)) as database:
        for text in texts:
            row = database.execute("SELECT vector FROM embeddings WHERE id = ?", [_id(text)]).fetchone()
            if row and isinstance(data := row[0], bytes) and data[:8] == cache.checksum(text, data[8:]):
                found[text] = torch.from_numpy(np.frombuffer(data, np.float32, offset=8).copy())
    cache.mark_used(path)
    return found


def _write(path: Path, vectors: dict[str, Tensor]) -> None:
    blobs = {text: vector.numpy().tobytes() for text, vector in vectors.items()}
    with _best_effort(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.closing(sqlite3.connect(path, timeout=60)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS embeddings (id BLOB PRIMARY KEY, vector BLOB)")
            rows = ((_id(text), cache.checksum(text, data) + data) for text, data in blobs.items())
            database.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?)", rows)


class TextEmbeddingCache(dict[str, Tensor]):
    """The embeddings lie on the host, which then has no need to wait for a GPU."""

    def _embed(self, texts: list[str], encode: Encode, device: torch.device) -> dict[str, Tensor]:
        with torch.no_grad(), without_autocast(device):  # they serve every precision
            new = dict(zip(texts, encode(texts).cpu(), strict=True))
        self.update(new)
        return new

    def prepare(self, texts: Iterable[str], encode: Encode, device: torch.device, key: str) -> None:
        """Get many texts ready at once.

        Args:
            key: A name that changes with anything that changes the embeddings.
        """
        path, wanted = cache.root() / "texts" / key, list(dict.fromkeys(texts))[:_MAX_TEXTS]
        self.update(_read(path, (text for text in wanted if text not in self)))
        missing = sorted((text for text in wanted if text not in self), key=len)  # like lengths need no padding
        with progress.bars(len(missing) > _BATCH_SIZE) as bars:
            task = bars.add_task("texts", total=len(missing))
            for first in range(0, len(missing), _BATCH_SIZE):
                new = self._embed(missing[first : first + _BATCH_SIZE], encode, device)
                _write(path, new)
                bars.advance(task, len(new))

    def __call__(self, texts: list[str], encode: Encode, device: torch.device) -> Tensor:
        if len(self) > 2 * _MAX_TEXTS:
            self.clear()
        if new := [text for text in dict.fromkeys(texts) if text not in self]:
            self._embed(new, encode, device)
        return send(torch.stack([self[text] for text in texts]), device)

    def __deepcopy__(self, memo: dict) -> "TextEmbeddingCache":
        return TextEmbeddingCache(self)  # the embeddings themselves never change
