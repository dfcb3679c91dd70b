"""Frozen word vectors and an LSTM."""

import io
import itertools
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_sequence, pad_packed_sequence

from ... import cache
from ...compat import checkpoints
from ...compat.hub import hub_file
from ...errors import InputError, suggest
from ...ops.devices import send, without_autocast
from ...registry import MODELS

FILE = "data/glove/glove.6B.300d.txt"
HUB_NAME, _ARCHIVE = "stanfordnlp/glove", "glove.6B.zip"


def _as_nltk(text: str) -> list[str]:
    from nltk.tokenize import NLTKWordTokenizer  # which takes a second

    return [word for sentence in re.split(r"(?<=[.!?])\s+", text) for word in NLTKWordTokenizer().tokenize(sentence)]


_TOKENIZERS: dict[str, Callable[[str], list[str]]] = {
    "words": re.compile(r"\w+").findall,
    # The authors' three ways, which their released weights expect.
    "spaces": str.split,
    "spaces-no-stop": lambda text: text.strip().removesuffix(".").split(),
    "nltk": _as_nltk,
}


def _parse_lines(file: Iterable[str], place: object) -> dict:
    words: list[str] = []
    blocks: list[np.ndarray] = []
    try:
        lines = (line.rstrip().split(" ", 1) for line in file if line.strip())
        while block := list(itertools.islice(lines, 20_000)):
            blocks.append(np.loadtxt([numbers for _, numbers in block], np.float32, ndmin=2))
            words += [word for word, _ in block]
        return {"words": "\n".join(words), "vectors": torch.from_numpy(np.concatenate(blocks))}
    except ValueError as error:
        raise InputError(
            f"{place}: cannot read the word vectors after line {len(words)} ({error}). "
            "Each line must be a word and its numbers; unpack the file again."
        ) from None


def _parse(path: Path) -> dict:
    with path.open(encoding="utf-8-sig") as file:
        return _parse_lines(file, path)


def _absent(path: Path, reason: str = "") -> InputError:
    return InputError(
        f"{path}: no word vectors here{reason}. Unpack https://nlp.stanford.edu/data/{_ARCHIVE} into {path.parent}, "
        "or name your file in `cfg_options`, as model.text_backbone.vectors=FILE."
    )


def _download(path: Path) -> dict:
    try:
        with zipfile.ZipFile(hub_file(HUB_NAME, _ARCHIVE)) as archive, archive.open(path.name) as member:
            return _parse_lines(io.TextIOWrapper(member, "utf-8-sig"), f"{archive.filename}, {path.name}")
    except (InputError, zipfile.BadZipFile, KeyError):
        raise _absent(path, f", and none could be had from {HUB_NAME} on the Hugging Face hub") from None


def is_on_hub(file: str) -> bool:
    """Whether a file is one of GloVe 6B's, in its usual place. A mistyped path of one's own starts no download."""
    return bool(re.fullmatch(r"data/glove/glove\.6B\.(50|100|200|300)d\.txt", file))


def load_word_vectors(file: str) -> dict:
    """The words, joined by newlines, and vectors of a GloVe text file. It is parsed only once."""
    path = Path(file).expanduser()
    if path.is_file():
        key, read = cache.key_of(str(path.resolve()), cache.stamp(path)), _parse
    elif is_on_hub(str(file)):
        key, read = cache.key_of(HUB_NAME, path.name), _download
    else:
        raise _absent(path)
    cached = cache.root() / "words" / key
    if not cache.is_intact(cached):
        table = read(path)
        with cache.if_possible():
            checkpoints.save(table, cached)
        if not cache.is_intact(cached):
            return table
    cache.mark_used(cached)
    return checkpoints.load(cached)


@MODELS.register_module()
class GloveLSTM(nn.Module):
    """An LSTM over frozen word vectors. An unknown word is zeros.

    Args:
        channels: The width of the output, both directions together.
        vectors: A text file in GloVe's format. GloVe 6B is downloaded if data/glove lacks it.
        bidirectional: If true, the output is the mean over words; if not, the last word's.
        tokenizer: "words" drops punctuation. "spaces", "spaces-no-stop" and "nltk" are the authors'.
        assets: What `export` returned, in place of the file.
    """

    adjustable = ("vectors", "assets")

    def __init__(
        self,
        channels: int,
        vectors: str = FILE,
        layers: int = 3,
        bidirectional: bool = True,
        tokenizer: str = "words",
        assets: dict | None = None,
    ) -> None:
        super().__init__()
        if tokenizer not in _TOKENIZERS:
            raise InputError(f"config: no tokenizer is called {tokenizer!r}. {suggest(tokenizer, _TOKENIZERS)}")
        self.tokenizer = tokenizer
        # Not a buffer: the table stays on disk, and only the rows of a batch reach the device.
        self.table = assets or load_word_vectors(vectors)
        self.index = {word: row for row, word in enumerate(self.table["words"].split("\n"))}
        hidden = channels // 2 if bidirectional else channels
        self.lstm = nn.LSTM(self.table["vectors"].shape[1], hidden, layers, bidirectional=bidirectional)
        self.out_channels = hidden * 2 if bidirectional else hidden

    def export(self) -> dict:
        """What a checkpoint needs besides the weights."""
        return self.table

    def _words(self, text: str) -> list[str]:
        return _TOKENIZERS[self.tokenizer](unicodedata.normalize("NFC", text).lower())

    def unknown_words(self, text: str) -> list[str]:
        return [word for word in self._words(text) if word not in self.index and any(map(str.isalnum, word))]

    def _embed(self, text: str) -> Tensor:
        rows = torch.tensor([self.index.get(word, -1) for word in self._words(text)] or [-1])
        return self.table["vectors"][rows] * (rows >= 0)[:, None]

    def forward(self, texts: list[str]) -> Tensor:
        """(len(texts), out_channels)."""
        device = next(self.parameters()).device
        # Packed on the host, and without its order, which torch would wait for a GPU to hand back.
        packed = pack_sequence([self._embed(text) for text in texts], enforce_sorted=False)
        words = PackedSequence(send(packed.data, device), packed.batch_sizes)
        with without_autocast(device):  # small, and not every CPU has it in bf16
            outputs, lengths = pad_packed_sequence(self.lstm(words)[0])
        lengths = send(lengths, device)
        if self.lstm.bidirectional:
            vectors = outputs.sum(0) / lengths[:, None]
        else:
            vectors = outputs[lengths - 1, torch.arange(len(texts), device=device)]
        return vectors.index_select(0, send(packed.unsorted_indices, device))
