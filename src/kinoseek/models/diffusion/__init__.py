"""Text-to-video: a Stable Diffusion model of diffusers, inflated as InternVid's baseline is."""

from kinoseek.core.errors import MissingExtraError

try:
    import diffusers
except ImportError as error:
    raise MissingExtraError("Text-to-video", "generate") from error

__all__ = ["diffusers"]

diffusers.utils.logging.set_verbosity_error()
diffusers.utils.logging.disable_progress_bar()
