"""Caption a clip at InternVid's two scales: its middle frame, and frames from all along it."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import asdict, dataclass

import numpy as np
from PIL import Image

from kinoseek.captioning.consensus import ranked
from kinoseek.captioning.settings import CaptionSettings
from kinoseek.captioning.similarity import FRAMES, similarity
from kinoseek.captioning.wording import without_opening
from kinoseek.core.cores import usable_cores
from kinoseek.core.errors import UsageError
from kinoseek.core.portable import resident
from kinoseek.core.types import Clip, Floats, Framing, Pixels, unit
from kinoseek.media.opening import Media
from kinoseek.media.sampling import clip_times, midpoints
from kinoseek.models.captioner import DEFAULT_CAPTIONER, CaptionMerger, local_model
from kinoseek.models.conversation import PICTURE_SIDE, Answer, LocalModel, Message, Question
from kinoseek.models.encoder import Encoder
from kinoseek.models.endpoint import PARALLEL, Endpoint
from kinoseek.models.naming import DEFAULT_MODEL, resolve
from kinoseek.pipeline.feeding import Feeder
from kinoseek.pipeline.stage import Tick
from kinoseek.signals.picture.selection import Look

# A reply that is begun with "A" has to name a subject first, and skips a small model's stock openings.
_GRID_QUESTION = Question("What is happening? Answer in one short sentence.", "In this video, a")  # not "a collage"
_FRAME_QUESTIONS = (
    Question("What is happening?", "A"),
    _GRID_QUESTION,
    Question("Describe this image in one short sentence.", "A"),
)
ENDPOINT_PROMPT = "This is a frame of a video. In one short sentence, name the main subject and say what it is doing."
MERGE_PROMPT = "These sentences describe frames of one video: {} Summarize the video in one short sentence."
_DRAWS = 15  # for each picture
_FINALISTS = 4  # that the video-text model is asked about


@dataclass(frozen=True, slots=True)
class Captions:
    """What the models said of one clip."""

    middle: str
    frames: list[str]  # of the frames that were shown alone, in order of time and without repeats
    merged: str | None  # of the whole clip; None where nothing fits it better than `middle`
    is_summary: bool = False  # whether a language model wrote `merged`

    @classmethod
    def of(cls, data: bytes) -> "Captions":
        return cls(**json.loads(data))

    @property
    def best(self) -> str:
        return self.merged or self.middle

    def origin(self, rules: CaptionSettings) -> str:
        if self.merged is None:
            return f"middle frame by {rules.caption_model}"
        return f"frames by {rules.caption_model}, merged by {rules.merger if self.is_summary else 'consensus'}"


def stage_for(rules: CaptionSettings, score_model: str = DEFAULT_MODEL) -> "CaptionStage":
    """The stage with the models that the settings name."""
    if rules.endpoint and rules.caption_model == DEFAULT_CAPTIONER:
        raise UsageError("Name the endpoint's model, as `caption_model`.")
    model = (
        Endpoint(rules.endpoint, rules.caption_model) if rules.endpoint else local_model(rules.caption_model, bulk=True)
    )
    if rules.caption_frames < 3:
        return CaptionStage(model, None, None, rules)
    judge = Encoder(resolve(score_model))
    if judge.spec.frames > 1 or judge.spec.streams:
        raise UsageError("`score_model` scores single frames. Give a video model as `similarity_model`.")
    merger: CaptionMerger | Endpoint | None = None
    if rules.merger:
        merger = Endpoint(rules.endpoint, rules.merger) if rules.endpoint else CaptionMerger(resolve(rules.merger))
    return CaptionStage(model, merger, judge, rules)


class CaptionStage(Feeder):
    """Gives a clip's `Captions`, as JSON. `judge` is the video-text model, which only several frames need."""

    def __init__(
        self,
        model: LocalModel | Endpoint,
        merger: CaptionMerger | Endpoint | None,
        judge: Encoder | None,
        rules: CaptionSettings,
    ) -> None:
        super().__init__()
        self._model = model
        self._merger = merger
        self._judge = judge
        self._rules = rules
        models = [_identity(model), merger and _identity(merger), judge and judge.key]
        self.key = f"caption/2 {[*models, rules.caption_frames, rules.caption_tokens, rules.caption_prompt]}"

    @property
    def in_flight(self) -> int:
        return PARALLEL if isinstance(self._model, Endpoint) else usable_cores()

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        times = clip_times(media, clip)
        count = max(1, min(self._rules.caption_frames, round(times[-1] - times[0])))  # one a second, up to the limit
        if count % 2 == 0:  # an odd number has the middle frame among them
            count -= 1
        spread = [times[at] for at in midpoints(len(times), count)]
        middle = spread[count // 2]
        # Four frames in one picture cost a small model as much as one, and add as much as two.
        uses_grid = count > 1 and not (self._merger or self._rules.caption_prompt)
        alone = {middle, *spread[: count - 3 : 2]} if uses_grid else set(spread)
        judged = [times[at] for at in midpoints(len(times), FRAMES)] if count > 1 else []

        pictures: dict[float, Pixels] = {}
        looks: dict[float, Look] = {}
        vectors: dict[float, Future[Floats]] = {}
        needed = sorted({*alone, *judged})
        for time, picture in zip(needed, media.at(needed), strict=True):
            tick(time)
            pictures[time] = picture.rgb(PICTURE_SIDE)
            looks[time] = Look(picture, Framing(224))
            if self._judge and time in judged:
                vectors[time] = self.submit(self._judge, picture.framed(self._judge.spec.framing)[None])
        changed = {time for time in needed if not looks[time].repeats(looks[middle])}

        def finish() -> bytes:
            by_frame = {
                time: self._answers(pictures[time]) for time in sorted(alone) if time in changed or time == middle
            }
            answers = [answer for some in by_frame.values() for answer in some]
            if uses_grid and changed:
                answers += self._answers(_grid([pictures[time] for time in judged]), [_GRID_QUESTION])
            caption_of = {time: ranked(some)[0] for time, some in by_frame.items()}
            frames = list(dict.fromkeys(filter(None, caption_of.values())))
            summary = self._summary(frames)
            merged = None
            if judged:
                clip_vector = unit(unit(np.array([vectors[time].result() for time in judged])).mean(0))
                finalists = list(filter(None, [summary, *ranked(answers)]))[:_FINALISTS]
                merged = self._first_as_good(finalists, caption_of[middle], clip_vector)
            captions = Captions(caption_of[middle], frames, merged, is_summary=bool(merged and merged == summary))
            return json.dumps(asdict(captions)).encode()

        return finish

    def _answers(self, picture: Pixels, questions: Sequence[Question] = _FRAME_QUESTIONS) -> list[Answer]:
        prompt = self._rules.caption_prompt
        limit = self._rules.caption_tokens
        if isinstance(self._model, Endpoint):
            answers = [Answer(self._model.reply([Message("user", [picture, prompt or ENDPOINT_PROMPT])], limit))]
        elif prompt:
            answers = self._model.answers(picture, [Question(prompt)], 1, limit)
        else:
            answers = self._model.answers(picture, questions, _DRAWS // len(questions), limit)
        return [Answer(without_opening(answer.text), answer.votes, answer.is_finished) for answer in answers]

    def _summary(self, captions: Sequence[str]) -> str | None:
        if self._merger is None or len(captions) < 2:
            return None
        prompt = MERGE_PROMPT.format(" ".join(f"{text.rstrip('.')}." for text in captions))
        if self._rules.caption_prompt:
            prompt = prompt.replace("in one short sentence.", "in their language and style.")
        return without_opening(self._merger.reply([Message("user", [prompt])], self._rules.caption_tokens))

    @resident
    def _first_as_good(self, finalists: list[str], middle: str, clip: Floats) -> str | None:
        """The first caption ahead of `middle` that the video-text model scores no lower."""
        assert self._judge
        finalists = finalists[: finalists.index(middle)] if middle in finalists else finalists
        if not finalists:
            return None
        captions = [middle, *finalists]
        texts = self._judge.embed_text(captions)
        bar, *scores = (similarity(clip, *pair, self._judge.bank) for pair in zip(texts, captions, strict=True))
        return next((text for text, score in zip(finalists, scores, strict=True) if score >= bar or not middle), None)


def _grid(frames: Sequence[Pixels]) -> Pixels:
    """Four frames in one picture, in reading order."""
    size = (PICTURE_SIDE // 2, PICTURE_SIDE // 2)
    cells = [np.asarray(Image.fromarray(frame).resize(size, Image.Resampling.BICUBIC)) for frame in frames]
    return np.vstack([np.hstack(cells[:2]), np.hstack(cells[2:])])


def _identity(model: LocalModel | CaptionMerger | Endpoint) -> str:
    return f"chat/3 {model.url} {model.model}" if isinstance(model, Endpoint) else model.ref.revision
