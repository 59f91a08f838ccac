"""Photos of every format, each read as a video of one frame."""

from kinoseek.media.photo.photo import Photo, read_photo

__all__ = ["Photo", "read_photo"]
