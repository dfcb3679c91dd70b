import copy

import pytest
import torch
from benchmarks.baseline import make_plain
from helpers import WIDTH, batch, tiny_model, video, whole_scores

from mstan_plugin.config import load_config
from mstan_plugin.engine.checkpoint import build_model, model_config
from mstan_plugin.models import FeatureSpec, Resample, Window, tiling
from mstan_plugin.structures.sample import Sample

MODELS = [
    "ms2dtan-small_custom",
    "ms2dtan-sparse_charades-sta_c3d",
    "ms2dtan_charades-sta_vgg",
    "2dtan-conv_charades-sta_vgg",
    "trm-small_custom",
    "mstrm-small_custom",
    "mstrm-late-small_custom",
]


@pytest.mark.parametrize(
    ("channels", "scales", "anchors", "kernel", "count"),
    [
        (512, 1, 8, 9, 53_415_939),
        (512, 3, 8, 9, 143_250_441),
        (512, 5, 8, 9, 233_084_943),
        (128, 3, 8, 9, 9_516_297),
        (512, 3, 16, 17, 479_458_313),
    ],
)
def test_parameter_counts_are_the_papers(channels, scales, anchors, kernel, count):
    model = model_config(load_config("ms2dtan_charades-sta_c3d"))
    model["backbone"]["channels"], model["head"]["context"]["kernel"], model["time_axis"]["clips"] = (
        channels,
        kernel,
        512,
    )
    model["neck"] |= {"scales": scales, "anchors": anchors}
    model["text_backbone"]["assets"] = {"words": "a", "vectors": torch.zeros(1, 300)}
    with torch.device("meta"):
        assert sum(p.numel() for p in build_model(model).parameters()) == count


@torch.no_grad()
def scores_of(model, *videos):
    return whole_scores(model.eval(), *batch(*videos))


def assert_same(a, b):
    orders = [(v.maps * 10**12 + v.spans[:, 0] * 10**6 + v.spans[:, 1]).argsort() for v in (a, b)]
    assert torch.equal(a.spans[orders[0]], b.spans[orders[1]])
    torch.testing.assert_close(a.log_scores[:, orders[0]], b.log_scores[:, orders[1]], atol=2e-5, rtol=0)
    if a.phrase_log_scores is not None:
        torch.testing.assert_close(
            a.phrase_log_scores[:, orders[0]], b.phrase_log_scores[:, orders[1]], atol=2e-5, rtol=0
        )


@pytest.mark.parametrize("name", MODELS)
def test_scores_do_not_depend_on_the_batch_and_equal_the_plain_models(name, data, bert):
    model = tiny_model(name, data, bert)
    videos = [
        video(70, "a man opens the door and then reads a book"),
        video(5, "door", "a cup"),
        video(61),
        video(97, "a", "the man", "cup"),
    ]
    together, plain = scores_of(model, *videos), make_plain(copy.deepcopy(model))
    for one, found in zip(videos, together, strict=True):
        assert_same(found, scores_of(model, one)[0])
        assert_same(found, scores_of(plain, one)[0])


@pytest.mark.parametrize("name", MODELS)
def test_videos_of_any_length_give_moments_inside_them(name, data, bert):
    model = tiny_model(name, data, bert).eval()
    pool, window = model.data_preprocessor.clip_pool, model.time_axis.clips
    for rows in {1, max(1, pool - 1), *(pool * (window + d) for d in (-1, 0, 1))}:
        for duration in (rows / pool, 0.4 * rows / pool):  # features may run past the end
            with torch.no_grad():
                (found,) = model(*batch(video(rows, duration=duration)), mode="predict")
            windows = found.predictions[0]["pred_relevant_windows"]
            assert windows and all(0 <= start < end <= duration and 0 <= score <= 1 for start, end, score in windows)
            scores = [w[2] for w in windows[model.supports_index :]]  # with a presence, the ranking's choice leads
            assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize(
    "name", ["ms2dtan-small_custom", "ms2dtan-sparse_charades-sta_c3d", "mstrm-small_custom", "mstrm-late-small_custom"]
)
@pytest.mark.parametrize("rows", [601, 643])
def test_tiles_give_the_scores_of_one_piece(name, rows, data, bert, monkeypatch):
    model, long = (
        tiny_model(name, data, bert, {"model.head.context.kernel": 5}),
        video(rows, "a man holds a cup", "door"),
    )
    (whole,) = scores_of(model, long)
    monkeypatch.setattr(tiling, "TILE_CLIPS", 32)
    assert len(tiling.cut(0, rows, model.reach)) > 2
    assert_same(scores_of(model, video(9), long)[1], whole)


def test_three_hours_in_tiles_score_as_in_one_piece(data, bert, monkeypatch):
    model, long = tiny_model("ms2dtan-small_custom", data, bert), video(10_800)
    (tiled,) = scores_of(model, long)
    monkeypatch.setattr(tiling, "TILE_CLIPS", 20_000)
    assert_same(tiled, scores_of(model, long)[0])


def test_a_batch_of_one_trains_where_the_last_layer_has_one_position(data, bert):
    model = tiny_model("ms2dtan-small_custom", data, bert, {"model.time_axis.clips": 32})
    model(*batch(video(32)), mode="loss")["loss_iou"].backward()
    assert all(p.grad.isfinite().all() for p in model.parameters())


def test_a_training_window_keeps_its_place_in_seconds():
    rows, axis, starts = torch.eye(20), Window(FeatureSpec(20, 1.0, 2), clips=8), set()
    for _ in range(60):
        features, sample = axis(rows, Sample("v", 10), training=True)
        first = int(features[0].argmax())
        assert torch.equal(features, rows[first : first + 16]) and sample.to_seconds(1) == first / 2 + 1
        starts.add(first)
    assert starts == set(range(5))


@pytest.mark.parametrize(
    ("rows", "reduce", "expected"),
    [
        (10, "mean", [[0, 1], [2, 3, 4], [5, 6, 7], [8]]),
        (10, "middle", [[1], [3], [6], [8]]),
        (2, "mean", [[0], [0], [1], [1]]),
    ],
)
def test_resampling_bins(rows, reduce, expected):
    features, sample = Resample(FeatureSpec(rows), 2, 2, reduce)(3 * torch.eye(rows), Sample("v", 7), training=False)
    torch.testing.assert_close(features, torch.stack([torch.eye(rows)[bin_].mean(0) for bin_ in expected]))
    assert sample.clip_seconds == 3.5


def test_centring_is_local_so_that_long_videos_look_like_training_windows(data, bert):
    options = {"model.time_axis": {"clips": 16, "centre": True}, "model.neck.scales": 1}
    model, rows = tiny_model("ms2dtan-small_custom", data, bert, options).eval(), torch.randn(100, WIDTH)
    streams, _ = model.place([rows[40:56], rows], [Sample("v", 16), Sample("w", 100)])
    short, long = (each["main"] for each in streams)
    torch.testing.assert_close(short.mean(0), torch.zeros(WIDTH))
    torch.testing.assert_close(short.square().mean(), torch.tensor(1.0))
    torch.testing.assert_close(torch.cosine_similarity(short[8], long[48], 0), torch.tensor(1.0))
