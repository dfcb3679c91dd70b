from torch import Tensor, nn

from ...structures.maps import Scores, Targets


class Loss(nn.Module):
    """A loss whose terms the model multiplies by `weight`."""

    def __init__(self, weight: float = 1.0) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, scores: Scores, targets: Targets) -> dict[str, Tensor]:
        raise NotImplementedError


def masked_mean(values: Tensor, mask: Tensor, dim: int | None = None) -> Tensor:
    """The mean of the values that the mask keeps, or 0 if it keeps none."""
    return values.masked_fill(~mask, 0).sum(dim) / mask.sum(dim).clamp(min=1)
