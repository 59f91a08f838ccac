"""Whether a small thing gets a vector of its own, when it appears in a frame that would otherwise have borrowed one.

python benchmarks/objects.py

The frames are those of the short clips, 2 s apart. The things are discs cut from photos, put anywhere. No model runs.
"""

import collections
import itertools

import numpy as np
from common import DATA
from PIL import Image, ImageDraw

from kinoseek.core.types import Framing
from kinoseek.media.opening import open_media
from kinoseek.media.pictures import Picture
from kinoseek.signals.picture.selection import Look

FRAMING = Framing(224)
PARTS = (14, 10, 7, 5)  # a disc spans one of this many parts of the frame's width and height
TRIES = 4


def borrows(look, known):
    return look.repeats(known) or look.twin_among([known]) is not None


def with_disc(look, photo, diameter, rng):
    image = Image.fromarray(look.pixels)
    mask = Image.new("L", (diameter, diameter))
    ImageDraw.Draw(mask).ellipse((0, 0, diameter - 1, diameter - 1), 255)
    corner = tuple(rng.integers(FRAMING.size - diameter, size=2).tolist())
    image.paste(photo.resize(mask.size, box=(40, 40, 184, 184)), corner, mask)
    return Look(Picture.of_image(image), FRAMING)


def main():
    rng = np.random.default_rng(1)
    photos = [Image.open(path).convert("RGB") for path in sorted(DATA.glob("flickr8k/images/*"))[100:300]]
    pairs = 0
    noticed = collections.defaultdict(list)
    for path in sorted(DATA.glob("msrvtt_1ka/videos/*")):
        with open_media(path) as video:
            looks = [Look(picture, FRAMING) for picture in video.at(np.arange(0, video.checked_duration(), 2))]
        for known, look in itertools.pairwise(looks):
            pairs += 1
            if look.repeats(known) or not borrows(look, known):
                continue
            for part, _ in itertools.product(PARTS, range(TRIES)):
                changed = with_disc(look, photos[rng.integers(len(photos))], FRAMING.size // part, rng)
                noticed[part].append(not borrows(changed, known))
    print(f"{len(noticed[PARTS[0]]) // TRIES} of {pairs} frames have moved, yet borrow the vector of the one before")
    for part, results in noticed.items():
        print(f"  a disc of 1/{part} of the width: {sum(results)} of {len(results)} noticed, {np.mean(results):.1%}")


if __name__ == "__main__":
    main()
