import json
import subprocess
import sys

import numpy as np
import pytest
from footage import encode, photo, slideshow
from lettering import blank, lettered
from PIL import Image

from kinoseek.core.errors import ModelError
from kinoseek.core.types import Clip
from kinoseek.models import ocr_networks
from kinoseek.models.ocr import OcrModel
from kinoseek.pipeline.engine import process
from kinoseek.pipeline.extractor import ExtractStage, tracks_in
from kinoseek.signals.text.boxes import Box
from kinoseek.signals.text.changes import Appearance
from kinoseek.signals.text.extractor import TextExtractor


class CountingModel(OcrModel):
    def __init__(self):
        super().__init__()
        self.readings = []
        self.detections = 0

    def detect(self, image, context=None):
        self.detections += context is None
        return super().detect(image, context)

    def recognise(self, line):
        reading = super().recognise(line)
        self.readings.append(reading.text)
        return reading


@pytest.fixture(scope="module")
def loaded():
    return CountingModel()


@pytest.fixture
def model(loaded):
    loaded.readings.clear()
    loaded.detections = 0
    return loaded


def read(model, path):
    with ExtractStage([TextExtractor(model)]) as stage:
        [track] = tracks_in(process(stage, Clip(path))().data)
    return json.loads(track.data)


def read_photo(model, folder, picture):
    Image.fromarray(picture).save(folder / "photo.png")
    return read(model, folder / "photo.png")


def test_a_slide_is_read_once_and_each_line_is_one_span(model, tmp_path):
    first = lettered(blank(), "Quarterly results")
    built_up = lettered(first, "Revenue doubled", (40, 150))
    last = lettered(blank(), "Any questions")
    lines = read(model, slideshow(tmp_path / "talk.mp4", [(first, 6), (built_up, 8), (last, 6)], rate=5))

    assert [text for _, _, text in lines] == ["Quarterly results", "Revenue doubled", "Any questions"]
    assert sorted(model.readings) == sorted(text for _, _, text in lines)
    assert model.detections <= 4
    for (start, end, _), (shown, gone) in zip(lines, [(0, 14), (6, 14), (14, 20)], strict=True):
        assert shown <= start <= shown + 2
        assert end == pytest.approx(gone, abs=1.01)


def test_captions_of_two_seconds_are_all_read_and_a_logo_only_once(model, tmp_path):
    captions = ["the harbour at dawn", "boats come home", "nets are mended", "evening market"]
    wide = photo("coffee", (1000, 360)) // 2
    frames = []
    for number in range(45):
        frame = lettered(wide[:, 8 * number :][:, :640], "Channel Nine", (30, 20), 24, "white", 2)
        if 3 <= number < 43:
            frame = lettered(frame, captions[(number - 3) // 10], (170, 300), 28, "white", 2)
        frames.append(frame)
    lines = read(model, encode(tmp_path / "news.mp4", frames, rate=5))

    assert [text for _, _, text in lines] == ["Channel Nine", *captions]
    assert model.readings.count("Channel Nine") == 1
    assert lines[0][1] == 9


def test_every_word_of_a_ticker_is_read(model, tmp_path):
    ticker = "MARKETS FALL AFTER STORM CLOSES NORTHERN PORTS WHILE FARMERS WARN ABOUT HARVEST"
    frames = [lettered(blank(colour="navy"), ticker, (640 - 30 * n, 320), 22, "white") for n in range(50)]
    lines = read(model, encode(tmp_path / "ticker.mp4", frames, rate=5))

    assert set(ticker.split()) <= {word for _, _, text in lines for word in text.split()}


@pytest.mark.parametrize("before, after", ["38", "83", "68", "17", "56", "09"])
@pytest.mark.parametrize("moving", [False, True])
def test_one_changed_digit_is_a_change(before, after, moving):
    wide = photo("coffee", (800, 360)) // 2
    later = wide[:, 100 * moving :][:, :640]
    box = Box(165, 116, 270, 44)
    appearance = Appearance(box, lettered(wide[:, :640], f"SCENE 12 TAKE {before}", (40, 100), 28, "white"))

    assert appearance.is_in(lettered(later, f"SCENE 12 TAKE {before}", (40, 100), 28, "white"))
    assert not appearance.is_in(lettered(later, f"SCENE 12 TAKE {after}", (40, 100), 28, "white"))


def test_small_print_in_full_hd_is_read_column_by_column(model, tmp_path):
    left = ["The committee met on Monday", "and agreed the budget", "for the coming winter"]
    right = ["Several members objected", "to the second proposal"]
    page = lettered(blank((1920, 1080)), "\n".join(left), (200, 300), 16)
    page = lettered(page, "\n".join(right), (700, 304), 16)
    lines = read(model, slideshow(tmp_path / "page.mp4", [(page, 1)], rate=2))

    assert [text for _, _, text in lines] == left + right


@pytest.mark.parametrize("turns", [0, 1, 2, 3])
def test_a_photo_is_read_whichever_way_up(model, tmp_path, turns):
    sign = np.rot90(lettered(blank(), "Platform seven", (150, 150), 36), turns)

    assert read_photo(model, tmp_path, sign) == [[0, 0, "Platform seven"]]


def test_accents_and_very_large_letters(model, tmp_path):
    title = lettered(lettered(blank((1280, 720)), "FIN", (200, 0), 480), "Café Müller", (500, 620))
    lines = read(model, slideshow(tmp_path / "title.mp4", [(title, 1)], rate=2))

    assert [text for _, _, text in lines] == ["FIN", "Café Müller"]


@pytest.mark.parametrize("size", [(640, 360), (1, 1), (3000, 2), (2, 3000)])
def test_a_picture_without_text_is_not_read(model, tmp_path, size):
    assert read_photo(model, tmp_path, blank(size, "skyblue")) == []
    assert model.readings == []


def test_missing_model_files_are_not_blamed_on_the_photo(tmp_path, monkeypatch):
    monkeypatch.setattr(ocr_networks, "_DETECTOR_FILE", "rapidocr/models/absent.onnx")
    with pytest.raises(ModelError, match="Install rapidocr"):
        read_photo(OcrModel(), tmp_path, blank())


def test_the_extractor_is_cheap_to_import():
    code = "import sys, kinoseek.signals.text.extractor; print({'cv2', 'openvino', 'rapidocr'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
