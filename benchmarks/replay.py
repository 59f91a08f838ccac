"""A stage that costs its worker next to nothing, so that two cores can keep the main process as busy as many would."""

from kinoseek.indexing.stage import IndexStage
from kinoseek.pipeline.feeding import Feeder

_recorded = {}  # in each worker, by the clip's name: what it gave the model, and its tracks


class ReplayStage(IndexStage):
    """Does the real work on one file named NUMBER-NAME, and repeats its frames and tracks for others of that NAME."""

    def __call__(self, media, clip, tick):
        name = clip.path.name.partition("-")[2]
        if name not in _recorded:
            _recorded[name] = self._record(media, clip, tick)
        items, data = _recorded[name]
        [feeder] = [extractor for extractor in self.extractors if extractor.kind == "picture"]
        vectors = [feeder.submit(feeder.encoder, item) for item in items]
        return lambda: [vector.result() for vector in vectors] and data

    def _record(self, media, clip, tick):
        items = []
        real_submit = Feeder.submit
        Feeder.submit = lambda feeder, encoder, item: items.append(item) or real_submit(feeder, encoder, item)
        try:
            return items, super().__call__(media, clip, tick)()
        finally:
            Feeder.submit = real_submit
