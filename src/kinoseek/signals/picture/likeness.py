"""Tell whether two assets show the same footage, as a file and its transcode do, from what the library holds."""

import io

import numpy as np

from kinoseek.core.types import Floats
from kinoseek.library.catalogue import Catalogue
from kinoseek.signals.picture.records import KIND, Records, record_type, vectors_of

_PROBES = 12
_MIN_SIMILARITY = 0.88  # the two were looked at at different times, and one may be much smaller
_OUTLINE = (16, 9)
_MAX_OUTLINE_ERROR = 0.3  # as a share of the picture's own contrast


def show_the_same(catalogue: Catalogue, one: int, other: int, dim: int) -> bool:
    """Their vectors must agree all along, and their thumbnails too, as the model hardly minds a mirror or a colour."""
    tracks = [catalogue.tracks.get(asset, KIND) for asset in (one, other)]
    if not (tracks[0] and tracks[1]):
        return False
    ours = np.frombuffer(tracks[0].data, record_type(dim))
    theirs = np.frombuffer(tracks[1].data, record_type(dim))
    ours = ours[np.unique(np.linspace(0, len(ours) - 1, _PROBES).astype(int))]
    theirs = theirs[(theirs["start"].searchsorted(ours["time"], "right") - 1).clip(min=0)]
    if np.median(np.vecdot(vectors_of(ours), vectors_of(theirs))) < _MIN_SIMILARITY:
        return False
    return _outlines_agree(catalogue, one, other, ours, theirs)


def _outlines_agree(catalogue: Catalogue, one: int, other: int, ours: Records, theirs: Records) -> bool:
    errors = []
    mirrored_errors = []
    for nearest in np.argsort(np.abs(ours["time"] - theirs["time"]), kind="stable")[:3]:
        our_outline = _outline(catalogue, one, ours["time"][nearest])
        their_outline = _outline(catalogue, other, theirs["time"][nearest])
        if our_outline is None or their_outline is None:
            return False
        contrast = np.abs(our_outline - our_outline.mean((0, 1))).mean() + 2
        errors.append(np.abs(our_outline - their_outline).mean() / contrast)
        mirrored_errors.append(np.abs(our_outline - their_outline[:, ::-1]).mean() / contrast)
    return bool(min(errors) <= _MAX_OUTLINE_ERROR and sum(errors) <= sum(mirrored_errors))


def _outline(catalogue: Catalogue, asset: int, time: float) -> Floats | None:
    from PIL import Image

    image = catalogue.thumbnails.at(asset, float(time))
    if image is None:
        return None
    small = Image.open(io.BytesIO(image), formats=["WEBP"]).convert("RGB").resize(_OUTLINE, Image.Resampling.BOX)
    return np.asarray(small, np.float32)
