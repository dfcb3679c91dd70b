"""What a GPU needs, checked without one: the meta device holds no values, and mixes with no other device."""

import contextlib
import copy

import pytest
import torch
from helpers import batch, tiny_model, video
from test_grounder import MODELS, assert_same, scores_of
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mstan_plugin.models import ExpectedOverlap
from mstan_plugin.models.encoded import EncodedBatch
from mstan_plugin.models.heads.heads import EncodedMaps
from mstan_plugin.models.spectra import Spectra
from mstan_plugin.ops import clips, matmul
from mstan_plugin.structures.maps import Candidates, MomentMap, Texts

aten = torch.ops.aten
METHOD = "model.head.context.method"


class NoWaitingCopies(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        tensors = [each for each in tree_leaves((args, kwargs, result)) if isinstance(each, torch.Tensor)]
        if len({tensor.device for tensor in tensors if tensor.ndim}) > 1:
            assert operation is aten._to_copy.default and kwargs.get("non_blocking"), f"{operation} mixes devices"
        if operation in (aten.index.Tensor, aten.index_put_.default, aten.index_put.default) and args[0].is_meta:
            assert all(index is None or index.dtype != torch.bool for index in args[1]), "a mask is counted"
        return result


class NoListsOnDevice(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if function in (torch.tensor, torch.as_tensor) and not isinstance(args[0], torch.Tensor):
            assert not result.is_meta, "a list is copied"
        return result


@contextlib.contextmanager
def never_waiting():
    with NoWaitingCopies(), NoListsOnDevice():
        yield


@pytest.mark.parametrize(
    "wait",
    [
        lambda x: int(x.max()),
        lambda x: x[x > 0],
        lambda x: x[torch.arange(2)],
        lambda x: x.cpu(),
        lambda x: torch.ones(3).to(x.device),
        lambda x: torch.tensor([1], device=x.device),
        lambda x: x + torch.ones(3),
    ],
)
def test_the_check_itself_sees_each_kind_of_wait(wait):
    with pytest.raises((AssertionError, RuntimeError, NotImplementedError)), never_waiting():
        wait(torch.ones(3, device="meta"))


def videos():
    return [video(70, "a man opens the door and then reads a book"), video(5, "door", "a cup", vid="w"), video(61)]


def queries_of(samples):
    return [query for sample in samples for query in sample.queries]


@pytest.mark.parametrize("method", ["direct", "spectral"])
@pytest.mark.parametrize("name", MODELS)
def test_training_and_scoring_never_wait_for_the_device(name, method, data, bert, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_set_to", lambda *_: True)  # which the meta device lacks
    model, (inputs, samples) = tiny_model(name, data, bert, {METHOD: method}), batch(*videos())
    model.prepare(queries_of(samples))
    model.to("meta")
    with never_waiting():
        sum(model(inputs, samples, mode="loss").values()).backward()
    assert model.backbone.linear.weight.grad.is_meta
    with never_waiting(), torch.no_grad(), Spectra().scope():
        texts = model.eval().encode_texts(queries_of(samples))
        pieces = model.rank_tiles(model.encode(inputs, samples), texts, [range(1), range(1, 3), range(3, 4)])
        spans, _ = model.decoder.select(pieces[1].spans, pieces[1].scores.sentences, 3)
    assert spans.is_meta and spans.shape == (2, 3, 2)


@pytest.mark.parametrize("name", MODELS)
def test_a_gpus_length_buckets_change_no_score(name, data, bert, monkeypatch):
    model, several = tiny_model(name, data, bert), videos()
    exact, on_gpu = scores_of(model, *several), clips.padded_length
    monkeypatch.setattr(clips, "padded_length", lambda longest, device: on_gpu(longest, torch.device("cuda")))
    for bucketed, expected in zip(scores_of(model, *several), exact, strict=True):
        assert_same(bucketed, expected)
    with torch.no_grad():
        assert len({on_gpu(length, torch.device("cuda")) for length in range(65, 1025)}) == 16


@pytest.mark.parametrize("name", ["ms2dtan-small_custom", "mstrm-small_custom"])
@torch.no_grad()
def test_a_batch_is_decoded_at_once_and_as_each_video_alone(name, data, bert, monkeypatch):
    options = {"model.decoder.separate": False}
    model, several = (
        tiny_model(name, data, bert, options).eval(),
        [video(40, "a", "door"), video(3), video(33, duration=30)],
    )
    alone = [model(*batch(each), mode="predict")[0].pred_instances for each in several]
    calls, select = [], model.decoder.select
    monkeypatch.setattr(model.decoder, "select", lambda *args: calls.append(1) or select(*args))
    for together, expected in zip(model(*batch(*several), mode="predict"), alone, strict=True):
        torch.testing.assert_close(together.pred_instances.segments, expected.segments)
        torch.testing.assert_close(together.pred_instances.scores, expected.scores, atol=1e-5, rtol=0)
    assert len(calls) == 1


def test_expected_overlap_never_answers_with_a_span_of_another_video():
    spans, log_scores = torch.tensor([[0, 2], [1, 3], [0, 3]]), torch.tensor([[-1.0, -1.0, -torch.inf]])
    chosen, kept = ExpectedOverlap(power=1).select(spans, log_scores, 3)
    assert sorted(chosen[kept > -torch.inf].tolist()) == [[0, 2], [1, 3]]


for structure in (Candidates, MomentMap, EncodedMaps, Texts):
    torch.export.register_dataclass(structure)


class Calling(torch.nn.Module):
    def __init__(self, model, call):
        super().__init__()
        self.model, self.call = model, call

    def forward(self, *args):
        return self.call(self.model, *args)


@pytest.mark.parametrize(
    ("name", "method"),
    [
        ("ms2dtan-small_custom", "spectral"),
        ("2dtan-conv_charades-sta_vgg", "direct"),
        ("trm-small_custom", "auto"),
        ("mstrm-small_custom", "auto"),
    ],
)
@torch.no_grad()
def test_encoding_and_scoring_can_be_exported(name, method, data, bert):
    model = tiny_model(name, data, bert, {METHOD: method, "model.head.context.layers": 1}).eval()
    traced, samples = model.place(*batch(*videos()[:2]))
    streams, _ = model.place(*batch(*videos()[:2]))  # other values of the same shapes
    texts, owners = model.encode_texts(queries_of(samples)), torch.tensor([0, 1, 1])
    encoding = Calling(model, lambda model, streams: model.encode_videos(streams, samples))
    encoded = torch.export.export(encoding, (traced,), strict=False).module()(streams)
    scoring = Calling(model, lambda model, *args: model.rank(*args).sentences)
    example = model.encode_videos(traced, samples), texts, owners.flip(0)
    found = torch.export.export(scoring, example, strict=False).module()(EncodedBatch(*encoded), texts, owners)
    expected = model.rank(model.encode_videos(streams, samples), texts, owners).sentences
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("allowed", [True, False])
def test_products_take_tf32_only_where_convolutions_do(allowed):
    def allows_tf32():
        return torch.backends.cuda.matmul.fp32_precision == "tf32"

    if not hasattr(torch.backends.cudnn, "conv"):
        pytest.skip("this torch has the older switch")
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=allowed):
        with matmul.as_precise_as_convolutions(torch.device("cuda")):
            assert allows_tf32() == allowed
        assert not allows_tf32()


@pytest.mark.gpu
@pytest.mark.parametrize("method", ["direct", "spectral"])
@pytest.mark.parametrize("name", MODELS)
def test_a_gpu_scores_as_the_cpu_does_and_trains_without_waiting(name, method, data, bert):
    model, several = tiny_model(name, data, bert, {METHOD: method}), videos()
    on_gpu = copy.deepcopy(model).to("cuda")
    with Spectra().scope():
        for found, expected in zip(scores_of(on_gpu, *several), scores_of(model, *several), strict=True):
            assert torch.equal(found.spans.cpu(), expected.spans)
            torch.testing.assert_close(found.log_scores.cpu(), expected.log_scores, atol=2e-2, rtol=0)  # TF32
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = sum(on_gpu.train()(*batch(*several), mode="loss").values())
        loss.backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()
