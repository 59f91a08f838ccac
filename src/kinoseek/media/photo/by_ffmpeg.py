"""Read the stills that FFmpeg's decoders read better than Pillow, or alone."""

from typing import BinaryIO

import av
import numpy as np
from PIL import Image

from kinoseek.core.errors import MediaError
from kinoseek.core.types import Size
from kinoseek.media.photo.shrinking import REDUCING_GAP, flatten
from kinoseek.media.photo.still import MAX_PHOTO_PIXELS, Still

_CODEC_BY_SIGNATURE = {b"SDPX": "dpx", b"XPDS": "dpx", b"\x76\x2f\x31\x01": "exr"}


def read_film_frame(file: BinaryIO) -> Still | None:
    """A DPX or OpenEXR picture, as scanners and renderers write. None for other content."""
    file.seek(0)
    codec = _CODEC_BY_SIGNATURE.get(file.read(4))
    if codec is None:
        return None
    frame = _decode(file, codec)
    is_linear = codec == "exr"
    return Still((frame.width, frame.height), lambda wanted: _as_image(frame, wanted, is_linear))


def decode_large_webp(file: BinaryIO, wanted: Size) -> Image.Image:
    """Pillow would hold four copies of the whole picture."""
    return _as_image(_decode(file, "webp"), wanted)


def _decode(file: BinaryIO, codec: str) -> av.VideoFrame:
    file.seek(0)
    packet = av.Packet(file.read())
    decoder = av.CodecContext.create(codec, "r")
    assert isinstance(decoder, av.VideoCodecContext)
    decoder.options = {"max_pixels": str(MAX_PHOTO_PIXELS)}
    decoder.thread_count = 1
    try:
        frames = [*decoder.decode(packet), *decoder.decode(None)]
    except av.FFmpegError as error:
        raise MediaError(f"the photo cannot be read: {error.strerror}") from error
    if not frames:
        raise MediaError("the photo cannot be read: it holds no picture")
    return frames[0]


def _as_image(frame: av.VideoFrame, wanted: Size, is_linear: bool = False) -> Image.Image:
    width = min(frame.width, REDUCING_GAP * wanted[0])
    height = min(frame.height, REDUCING_GAP * wanted[1])
    try:
        rgba = frame.reformat(width, height, "rgba64le" if is_linear else "rgba", interpolation="AREA").to_ndarray()
    except av.FFmpegError as error:
        raise MediaError(f"the photo cannot be read: {error.strerror}") from error
    if not is_linear:
        return flatten(Image.fromarray(rgba))
    # OpenEXR's light is already multiplied by its opacity.
    light = (rgba[..., :3].astype(np.float32) + (65535 - rgba[..., 3:])).clip(0, 65535) / 65535
    srgb = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return Image.fromarray(np.rint(255 * srgb).astype(np.uint8))
