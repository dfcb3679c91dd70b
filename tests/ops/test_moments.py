from fractions import Fraction

import pytest
import torch

from mstan_plugin.ops.moments import nms, span_sums


@pytest.mark.parametrize("threshold", ["0.49", "0.5", "0", "0.3"])
def test_nms_is_the_greedy_one_in_exact_arithmetic(threshold):
    spans = torch.combinations(torch.arange(12)).repeat(2, 1)  # each stands in two maps
    scores = torch.randn(5, len(spans))
    index, kept = nms(spans, scores, float(threshold), 10)
    for row in range(5):
        expected = []
        for a, b in spans[scores[row].argsort(descending=True)].tolist():
            if all(Fraction(min(b, d) - max(a, c), max(b, d) - min(a, c)) <= Fraction(threshold) for c, d in expected):
                expected.append([a, b])
        assert spans[index[row][kept[row].isfinite()]].tolist() == expected[:10]


def test_span_sums_keep_their_precision_far_into_a_long_video():
    values = torch.full((1, 100_000), 1000.1)
    assert span_sums(values, torch.tensor([[0, 2], [99_999, 100_000]]))[0].tolist() == pytest.approx([2000.2, 1000.1])
