"""Numbered frames, read as one video."""

import dataclasses
import io
from pathlib import Path

from kinoseek.core.errors import MediaError
from kinoseek.media.decode import Decoder
from kinoseek.media.files import open_file
from kinoseek.media.numbering import SEQUENCE_RATE, blank_movie
from kinoseek.media.packets import Slot
from kinoseek.media.photo import Photo, read_photo
from kinoseek.media.pictures import Picture
from kinoseek.media.video import Video


class FrameSequence(Video):
    """A video whose timeline is that of a blank movie, and whose pictures are read from one file each."""

    def __init__(self, frames: list[Path]) -> None:
        super().__init__(blank_movie(len(frames)))
        self._frames = frames

    def _picture(self, decoder: Decoder, slot: Slot, alone: bool = False) -> Picture | None:
        decoder.skip_to(slot)
        try:
            photo = _read_frame(self._frames[round(slot.time * SEQUENCE_RATE)])
        except MediaError:
            self._timeline.damage = "some frames are damaged"
            return None
        if self._size is None:
            self._size = photo.picture.width, photo.picture.height
            self._day = photo.info.day
        width, height = self._size
        return dataclasses.replace(photo.picture, time=slot.time, until=slot.until, width=width, height=height)


def _read_frame(path: Path) -> Photo:
    with open_file(path) as file:
        content = io.BytesIO(file.read())
    photo = read_photo(content, path.suffix.lower(), decode_now=True)
    if photo is None:
        raise MediaError("not a photo in a known format")
    return photo
