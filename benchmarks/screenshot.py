"""The README's picture, from pans over the public-domain and CC0 photos that scikit-image ships."""

import shutil
import sys

import numpy as np
from common import HERE, scratch
from PIL import Image, ImageOps
from playwright.sync_api import expect, sync_playwright
from skimage import data

import kinoseek
from kinoseek.media.encode import write_video

sys.path.append(str(HERE.parent / "tests" / "support"))
from commands import serving

REELS = {
    "launch day": ["rocket", "astronaut", "hubble_deep_field"],
    "at home": ["coffee", "chelsea", "grass"],
    "field trip": ["camera", "gravel", "brick", "coins"],
    "night sky": ["hubble_deep_field", "rocket"],
    "lab": ["retina", "immunohistochemistry", "clock"],
}


def pan(name, zoom):
    photo = Image.fromarray(getattr(data, name)()).convert("RGB")
    wide = np.asarray(ImageOps.fit(photo, (740, 360), bleed=zoom, centering=(0.5, 0.25)))
    return (np.ascontiguousarray(wide[:, left : left + 640]) for left in range(100))


(folder := (work := scratch()) / "footage").mkdir()
for reel, names in REELS.items():
    write_video(folder / f"{reel}.mp4", (f for name in names for f in pan(name, 0.2 * (reel == "night sky"))), 25)
(folder / "launch day.srt").write_text("1\n00:00:00,500 --> 00:00:03,500\nNext week this rocket goes to space.\n")
kinoseek.index(folder, library=work / "library")
with serving("--library", work / "library") as address, sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1320, "height": 680}, color_scheme="dark")
    page.goto(f"{address}/?q=a+rocket+to+space")
    for card in (0, 2, 1):
        page.locator(".card").nth(card).press("s")
    expect(page.locator("#selects li")).to_have_count(3)
    page.wait_for_load_state("networkidle")
    page.screenshot(path=HERE.parent / "docs" / "page.jpg", type="jpeg", quality=85)
