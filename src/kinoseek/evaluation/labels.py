"""Zero-shot classification: a class is the mean of its prompts."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinoseek.core.errors import KinoseekError, UsageError
from kinoseek.core.progress import OnProgress, no_progress
from kinoseek.core.textfile import read_lines
from kinoseek.core.types import Clip, Floats, PathLike, Paths, as_paths
from kinoseek.evaluation.embedding import Embedder, open_embedder
from kinoseek.media.find import find_media
from kinoseek.models.tokenizer import canonical

log = logging.getLogger(__name__)

PROMPTS = {
    "plain": ["{}", "a photo of {}", "a video of {}"],
    # The ensemble behind ViCLIP's zero-shot figures (InternVid, arXiv:2307.06942).
    "action": [
        *("a photo of action {}", "a picture of action {}", "human action of {}", "{} an action"),
        *("{} this is an action", "{} a video of action", "playing action of {}", "{}"),
        *("playing a kind of action {}", "doing a kind of action {}", "look the human is {}"),
        *("can you recognize the action of {}", "video classification of {}", "a video of {}"),
        *("the man is {}", "the woman is {}"),
    ],
}


@dataclass(frozen=True, slots=True)
class Labelled:
    """One of a file's best labels."""

    path: Path
    label: str
    score: float  # the mean cosine over the prompts


def class_name(label: str) -> str:
    """`ApplyEyeMakeup`, `brush_hair` and `Sports/Actions` as words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[_/]", " ", canonical(label))
    return " ".join(spaced.lower().split())


def prompt_list(prompts: PathLike) -> list[str]:
    """The templates of a built-in set, or of a file."""
    if prompts in PROMPTS:
        return PROMPTS[str(prompts)]
    if not Path(prompts).is_file():
        raise UsageError(f"Prompts are `plain`, `action` or a file with one a line, and {prompts} is none of these.")
    lines = read_lines(Path(prompts))
    for line in lines:
        if "{}" not in line:
            raise UsageError(f"{prompts}: the prompt {line!r} has no {{}} for the label.")
    return lines


def class_vectors(embedder: Embedder, labels: Sequence[str], prompts: Sequence[str]) -> Floats:
    """Each label's mean vector. It is not normalised again, so a product with it is the mean cosine."""
    texts = [prompt.replace("{}", class_name(label)) for label in labels for prompt in prompts]
    return embedder.texts(texts).reshape(len(labels), len(prompts), -1).mean(1)


def classify(
    paths: Paths,
    labels: Sequence[str],
    *,
    top: int = 1,
    prompts: PathLike = "plain",
    model: PathLike | None = None,
    library: PathLike | None = None,
    on_progress: OnProgress = no_progress,
) -> list[Labelled]:
    """The `top` labels of each video and photo, best first. Unreadable files are logged and left out."""
    labels = [] if isinstance(labels, str) else list(dict.fromkeys(label.strip() for label in labels if label.strip()))
    if len(labels) < 2 or top < 1:
        raise UsageError("Give at least two different labels to choose between, and a `top` of 1 or more.")
    templates = prompt_list(prompts)
    files = find_media(as_paths(paths))
    with open_embedder(model, "search", library, on_progress) as embedder:
        done = embedder.clips([Clip(path) for path in files])
        for outcome in done:
            if outcome.error:
                log.warning("%s: %s", outcome.clip, outcome.reason)
        read = {outcome.clip.path: outcome.result.data for outcome in done if outcome.result}
        if not read:
            raise KinoseekError("There is no readable video or photo to classify.")
        scores = embedder.clip_vectors(list(read.values())) @ class_vectors(embedder, labels, templates).T
    log.info("%d classified, %d unreadable", len(read), len(done) - len(read))
    return [
        Labelled(path, labels[at], round(float(row[at]), 6))
        for path, row in zip(read, scores, strict=True)
        for at in np.argsort(-row, kind="stable")[:top]
    ]
