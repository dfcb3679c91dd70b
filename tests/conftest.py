import os

import pytest
import torch
from helpers import WORDS, write_dataset

from mstan_plugin.cli.main import main


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    os.environ["MSTAN_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def _seeded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MSTAN_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """A folder with tiny annotations, features and word vectors."""
    return write_dataset(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    """A folder with a tiny random DistilBERT."""
    from transformers import DistilBertConfig, DistilBertModel, DistilBertTokenizer

    folder = tmp_path_factory.mktemp("bert")
    vocabulary = {word: i for i, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS])}
    DistilBertTokenizer(vocab=vocabulary).save_pretrained(folder)
    torch.manual_seed(0)
    config = DistilBertConfig(vocab_size=len(vocabulary), dim=16, n_layers=1, n_heads=2, hidden_dim=16)
    DistilBertModel(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def mstan(capsys):
    """Run a command that must succeed and return what it printed; `.fails` returns its one error."""

    def run(*args, status=0):
        capsys.readouterr()
        code = main([str(arg) for arg in args])
        out, run.err = capsys.readouterr()
        assert code == status, run.err
        return out

    def fails(*args):
        run(*args, status=1)
        (line,) = [line for line in run.err.splitlines() if line.startswith("mstan: error: ")]
        assert "Traceback" not in run.err
        return line

    run.fails = fails
    return run


@pytest.fixture(scope="session")
def trained(data, tmp_path_factory):
    """The work folder of a tiny MS-2D-TAN, trained for two epochs."""
    from helpers import train_args

    work = tmp_path_factory.mktemp("work")
    assert main([str(arg) for arg in train_args(data, work)]) == 0
    return work


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
