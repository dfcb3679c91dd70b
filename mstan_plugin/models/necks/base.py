from torch import Tensor, nn

from ...structures.maps import MomentMap


class Neck(nn.Module):
    """Lays the candidate moments of clips out in 2-D maps.

    Args:
        longest: The longest moment, in clips.
        num_maps: How many maps it makes. The head gives each a context of its own.
        unit: The clips from one row to the next in its coarsest map.

    Attributes:
        window_rows: If it pads short videos to a window, the rows that each of its maps then has.
    """

    window_rows: tuple[int, ...] = ()

    def __init__(self, longest: int, num_maps: int = 1, unit: int = 1) -> None:
        super().__init__()
        self.longest, self.num_maps, self.unit = longest, num_maps, unit

    def cells(self, clips: int) -> int:
        """About how many cells the maps of a video have. It sizes the batches of inference."""
        return clips * self.longest

    def forward(self, clips: Tensor, lengths: Tensor) -> list[MomentMap]:
        """Make the maps of `clips` (B, T, channels), of which `lengths` (B,) are real."""
        raise NotImplementedError
