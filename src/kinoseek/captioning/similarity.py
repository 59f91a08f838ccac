"""How well a caption fits a clip, whatever its length."""

from kinoseek.captioning.wording import word_count
from kinoseek.core.types import Floats

FRAMES = 4  # whose mean vector stands for a clip
_USUAL_WORDS = 8
_FEWEST_WORDS = 2
_MOST_WORDS = 40  # the text models read little more
_GROWTH = 0.2  # a true caption's lead over unrelated ones grows with about this power of its length


def similarity(clip: Floats, text: Floats, caption: str, unrelated: Floats) -> float:
    """The cosine of a clip's and a caption's vectors, as it would be for a caption of eight words.

    Only its lead over the vectors of `unrelated` captions is scaled. A wrong caption has no lead, so it gains nothing
    by being short.
    """
    chance = float(unrelated.mean(0) @ clip)
    length = min(max(word_count(caption), _FEWEST_WORDS), _MOST_WORDS)
    return chance + (float(clip @ text) - chance) * (_USUAL_WORDS / length) ** _GROWTH
