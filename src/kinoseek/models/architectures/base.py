"""What every architecture offers. The vectors may be of any length."""

from torch import Tensor, nn

from kinoseek.models.architectures.tables import Expansion


class VideoModel(nn.Module):
    """A model that embeds clips."""

    def encode_video(self, videos: Tensor, /) -> Tensor:
        """Map normalised (batch, frames, 3, size, size) pixels, or (batch, features), to (batch, dim)."""
        raise NotImplementedError


class VideoTextModel(VideoModel):
    """A model that embeds clips and texts in one space."""

    config: object  # the dataclass that it is built from, if `train` can save it

    def encode_text(self, ids: Tensor, /) -> Tensor:
        """Map (batch, length) token ids to (batch, dim)."""
        raise NotImplementedError


class SpaceTimeModel(VideoTextModel):
    """A video-text transformer whose position tables can be resized."""

    @property
    def patch_size(self) -> int:
        raise NotImplementedError

    def set_frames(self, frames: int, how: Expansion) -> None:
        raise NotImplementedError

    def set_image_size(self, size: int) -> None:
        """`size` is a multiple of the patch size."""
        raise NotImplementedError
