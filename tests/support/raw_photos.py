"""A camera RAW photo with known content, written by tifffile (Adobe's Digital Negative specification)."""

import io

import numpy as np
import tifffile
from PIL import Image

XYZ_TO_SRGB = [3.2406, -1.5372, -0.4986, -0.9689, 1.8758, 0.0415, 0.0557, -0.2040, 1.0570]


def save_dng(path, rgb, orientation=1, preview=None):
    """The sensor sees `rgb` through a Bayer filter. `preview` may be another picture altogether."""
    light = (rgb.repeat(2, 0).repeat(2, 1) / 255) ** 2.2
    mosaic = light[..., 1].copy()
    mosaic[::2, ::2] = light[::2, ::2, 0]
    mosaic[1::2, 1::2] = light[1::2, 1::2, 2]
    camera = [
        (271, "s", 0, "Maker"),
        (272, "s", 0, "Model"),
        (274, "H", 1, orientation),
        (50706, "B", 4, (1, 4, 0, 0)),  # DNGVersion
        (50721, "2i", 9, [part for value in XYZ_TO_SRGB for part in (round(value * 10000), 10000)]),  # ColorMatrix1
        (50728, "2I", 3, (1, 1) * 3),  # AsShotNeutral
    ]
    sensor = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "H", 1, 65535)]
    path.parent.mkdir(parents=True, exist_ok=True)
    with tifffile.TiffWriter(path) as tiff:
        if preview is not None:
            tiff.write(preview, rowsperstrip=len(preview), subfiletype=1, subifds=1, extratags=camera, metadata=None)
        tags = sensor if preview is not None else camera + sensor
        tiff.write((mosaic * 65535).astype(np.uint16), photometric="cfa", subfiletype=0, extratags=tags, metadata=None)
    if preview is not None:
        _compress_preview(path, preview)
    return path


def _compress_preview(path, preview):
    """tifffile has no JPEG encoder of its own."""
    jpeg = io.BytesIO()
    Image.fromarray(preview).save(jpeg, "JPEG", quality=95)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        page = tiff.pages[0]
        changes = {"Compression": 7, "PhotometricInterpretation": 6, "StripByteCounts": jpeg.tell()}
        for name, value in changes.items():
            page.tags[name].overwrite(value)
        tiff.filehandle.seek(page.dataoffsets[0])
        tiff.filehandle.write(jpeg.getvalue())
