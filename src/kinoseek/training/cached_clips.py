"""A task's inputs, computed once for each clip and kept in the cache."""

from kinoseek.core.progress import OnProgress
from kinoseek.core.types import Clip
from kinoseek.pipeline.runner import result_key, run
from kinoseek.pipeline.stage import Outcome, Results, Stage
from kinoseek.training.examples import SplitExamples, unreadable_clips, without_unreadable


class CachedClips:
    """What a stage made of each clip. `examples` are those that could be read."""

    def __init__(self, stage: Stage, examples: SplitExamples, store: Results, on_progress: OnProgress) -> None:
        self._stage = stage
        self._store = store
        self._content: dict[Clip, str] = {}
        self.photos: set[Clip] = set()
        self.unreadable: dict[Clip, str] = {}
        run(stage, examples.clips, store, lambda outcome, _: self._note(outcome), on_progress)
        self.examples = without_unreadable(examples, self.unreadable)

    def data(self, clip: Clip) -> bytes:
        result = self._store.result(self._content[clip], result_key(self._stage, clip))
        assert result is not None
        return result.data

    def _note(self, outcome: Outcome) -> None:
        if outcome.result is None or outcome.fingerprint is None:
            self.unreadable |= unreadable_clips([outcome])
            return
        self._content[outcome.clip] = outcome.fingerprint
        if outcome.result.info.kind == "photo":
            self.photos.add(outcome.clip)
