import json

from kinoseek.library.words import Line
from kinoseek.pipeline.extractor import Extraction, Extractor, Track
from kinoseek.signals.base import Requirement, Signal
from kinoseek.signals.words import WordRetriever

NAME = "brightness"
METHOD = "brightness/1"


class BrightnessExtractor(Extractor):
    kind = NAME
    method = METHOD
    look_gap = 1.0

    def start(self, media, clip, tick):
        return BrightnessExtraction()


class BrightnessExtraction(Extraction):
    def __init__(self):
        self.lines = []

    def see(self, picture):
        word = "dazzling" if picture.rgb(32).mean() > 200 else "ordinary"
        if self.lines and self.lines[-1][2] == word:
            self.lines[-1][1] = picture.until
        else:
            self.lines.append([picture.time, picture.until, word])

    def finish(self):
        return lambda: Track(NAME, METHOD, json.dumps(self.lines).encode())


class BrightnessSignal(Signal):
    name = NAME

    def requirements(self, run):
        return [Requirement(NAME, METHOD.__eq__, BrightnessExtractor, task="Measuring light")]

    def derive(self, catalogue, asset, locations):
        track = catalogue.tracks.get(asset, NAME)
        if track:
            lines = [Line(*line) for line in json.loads(track.data)]
            catalogue.words.of(NAME).put(asset, str(track.id), lambda: lines)

    def retriever(self, catalogue, encoder):
        return WordRetriever(catalogue, NAME)


SIGNAL = BrightnessSignal()
