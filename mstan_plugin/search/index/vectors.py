"""Rows' embeddings, quantised to four bits a number, so that a thousand hours are scanned from memory.

They are quantised in blocks. Each column of a block is one entry of an embedding table: 16 steps between its least
and its most. A bag of a block's columns, weighted by a query, then sums to the dot products with its rows.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

BLOCK = 80  # rows
_ENTRY_BYTES = BLOCK // 2 + 4  # with its step and its least, in fp16
_BLOCKS_AT_ONCE = 128
_SLAB_BYTES = 16 << 20
_SIGMAS = 5  # of the rounding, which a dot product's error passes once in millions


def quantised(embeddings: Tensor) -> bytes:
    """Embeddings (N, D) as blocks. The last one fills the last block."""
    rows = embeddings.float().cpu()
    blocks = torch.cat([rows, rows[-1:].expand(-len(rows) % BLOCK, -1)]).unflatten(0, (-1, BLOCK))
    return torch.ops.quantized.embedding_bag_4bit_prepack(blocks.mT.flatten(0, 1).contiguous()).numpy().tobytes()


class VectorTable(NamedTuple):
    """The quantised embeddings of many videos, end to end. It never changes, so threads can share it.

    Attributes:
        slabs: Runs of blocks. Short videos lie together, so that they cost no more than long ones.
        places: The first row of each video, by its id in the index.
        steps: (D,), the largest step of each column.
    """

    slabs: tuple[bytearray, ...] = ()
    places: dict[int, int] = {}  # noqa: RUF012  (never changed)
    size: int = 0
    steps: np.ndarray = np.zeros(1)

    def extended(self, videos: Iterable[tuple[int, bytes]], width: int) -> "VectorTable":
        """With further videos, each as its id and its blocks of embeddings that are `width` wide."""
        slabs = [*self.slabs[:-1], bytearray(*self.slabs[-1:])]
        places, size, steps = dict(self.places), self.size, self.steps
        for video, blocks in videos:
            if len(slabs[-1]) > _SLAB_BYTES:
                slabs.append(bytearray())
            slabs[-1] += blocks
            entries = np.frombuffer(blocks, np.float16).reshape(-1, width, _ENTRY_BYTES // 2)
            places[video], size = size, size + len(entries) * BLOCK
            steps = np.maximum(steps, _steps(entries))
        return VectorTable(tuple(slabs), places, size, steps)

    def scan(self, query: Tensor) -> np.ndarray:
        """(size,), nearly the dot product of a query (D,) and each row."""
        weights = query.float().cpu().repeat(_BLOCKS_AT_ONCE)
        entries, parts = torch.arange(len(weights), dtype=torch.int32), [torch.empty(0)]
        for slab in filter(None, self.slabs):
            for table in torch.frombuffer(slab, dtype=torch.uint8).view(-1, _ENTRY_BYTES).split(len(weights)):
                own = entries[: len(table)]
                sums = torch.ops.quantized.embedding_bag_4bit_rowwise_offsets(
                    table, own, own[:: len(query)].contiguous(), per_sample_weights=weights[: len(table)]
                )
                parts.append(sums.flatten())
        return torch.cat(parts).numpy()

    def error(self, query: Tensor) -> float:
        """The most that `scan` is off by."""
        return _SIGMAS * float(np.linalg.norm(query.float().cpu().numpy() * self.steps)) / 12**0.5

    def peaks(self, query: Tensor) -> np.ndarray:
        """For each video, a number that no dot product of a query and one of its rows passes."""
        firsts = list(self.places.values())
        return np.maximum.reduceat(self.scan(query), firsts) + self.error(query) if firsts else np.empty(0)

    def rows(self, places: Iterable[int], width: int) -> np.ndarray:
        """(len(places), width), as they were rounded."""
        slabs = (np.frombuffer(slab, np.uint8).reshape(-1, width, _ENTRY_BYTES) for slab in self.slabs)
        blocks, rows = [block for slab in slabs for block in slab], [np.empty((0, width), np.float32)]
        for block, row in (divmod(place, BLOCK) for place in places):
            step, least = blocks[block][:, -4:].view(np.float16).astype(np.float32).T
            rows.append(least + step * (blocks[block][:, row // 2] >> 4 * (row % 2) & 15)[None])
        return np.concatenate(rows)


def _steps(entries: np.ndarray) -> np.ndarray:
    """The largest step of each column of blocks. One that holds a single value is exact, whatever step it states."""
    codes = entries[..., :-2].view(np.uint16)
    return (entries[..., -2] * codes.any(-1)).max(0)
