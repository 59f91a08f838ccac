"""The README's picture, from pans over the public-domain and CC0 photos that scikit-image ships."""

import sys

import numpy as np
from common import HERE, scratch
from PIL import Image, ImageOps
from skimage import data

import kinoseek
from kinoseek.media.encode import write_video

sys.path.append(str(HERE.parent / "tests" / "support"))
from browsers import chromium
from commands import serving

REELS = {
    "Launch/launch day": ["rocket", "astronaut", "hubble_deep_field"],
    "B-roll/at home": ["coffee", "chelsea", "grass"],
    "B-roll/field trip": ["camera", "gravel", "brick", "coins"],
    "Launch/night sky": ["hubble_deep_field", "rocket"],
    "Science/lab": ["retina", "immunohistochemistry", "clock"],
}


def pan(name, zoom):
    photo = Image.fromarray(getattr(data, name)()).convert("RGB")
    wide = np.asarray(ImageOps.fit(photo, (740, 360), bleed=zoom, centering=(0.5, 0.25)))
    return (np.ascontiguousarray(wide[:, left : left + 640]) for left in range(100))


work = scratch()
for reel, names in REELS.items():
    path = work / "Footage" / f"{reel}.mp4"
    path.parent.mkdir(parents=True, exist_ok=True)
    zoom = 0.2 if "night sky" in reel else 0.0
    write_video(path, (frame for name in names for frame in pan(name, zoom)), 25)
subtitles = "1\n00:00:00,500 --> 00:00:03,500\nNext week this rocket goes to space.\n"
(work / "Footage" / "Launch" / "launch day.srt").write_text(subtitles)
kinoseek.index(work / "Footage", library=work / "library")
with (
    serving("--library", work / "library") as address,
    chromium(scratch()) as browser,
    browser.tab(color_scheme="dark") as tab,
):
    tab.resize(1440, 680)
    tab.open(f"{address}/?q=a+rocket+to+space")
    for count, card in enumerate((0, 2, 1), 1):
        tab.page.locator(".card").nth(card).press("s")
        tab.sees("#project-count", [str(count)])
    tab.page.wait_for_timeout(1000)
    tab.page.screenshot(path=HERE.parent / "docs" / "page.jpg", type="jpeg", quality=85)
