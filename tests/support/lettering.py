"""Pictures with known words on them."""

from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

FONT = Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf"


def blank(size=(640, 360), colour="white"):
    return np.asarray(Image.new("RGB", size, colour))


def lettered(picture, text, at=(40, 40), size=28, colour="black", outline=0):
    image = Image.fromarray(np.asarray(picture, np.uint8))
    font = ImageFont.truetype(FONT, size)
    ImageDraw.Draw(image).text(at, text, colour, font, stroke_width=outline, stroke_fill="black", spacing=size // 3)
    return np.asarray(image)
