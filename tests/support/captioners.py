"""A stand-in for a vision-language model."""

import numpy as np
from footage import photo

from kinoseek.core.portable import Portable, resident
from kinoseek.models.conversation import Answer
from kinoseek.models.naming import ModelRef

SENTENCES = {"chelsea": "A cat is staring at the camera.", "rocket": "A rocket is waiting for its launch."}
ASKED = []  # the questions and the limit of each call


class ByColour(Portable):
    """Knows two photos by their colour. Of a picture that is square, as a grid is, it says `of_grid` many times."""

    def __init__(self, name, of_grid=None):
        self.ref = ModelRef(name, f"{name} {of_grid}")
        self._of_grid = of_grid

    @resident
    def answers(self, picture, questions, draws, max_tokens):
        ASKED.append((list(questions), max_tokens))
        if self._of_grid and picture.shape[0] == picture.shape[1]:
            return [Answer(self._of_grid, votes=100)]
        name = min(SENTENCES, key=lambda name: np.abs(photo(name).mean((0, 1)) - picture.mean((0, 1))).sum())
        return [Answer("A blur of some colours.")] if self.ref.name.endswith("poor") else [Answer(SENTENCES[name])]
