"""Choose which of a video's looks are searched for text."""

from kinoseek.media.pictures import Picture

LOOK_GAP = 2.0  # seconds; whatever is shown for this long is read


class LookThinner:
    """Of the looks on offer, passes on as few as leave nothing unseen for `LOOK_GAP`."""

    def __init__(self, start: float) -> None:
        self._unseen_from = start
        self.held: Picture | None = None  # the latest look; at the end it is due

    def due_before(self, picture: Picture) -> Picture | None:
        """Take the next look. Returns the one before it, if that cannot be done without."""
        previous = self.held
        self.held = picture
        if previous is None or picture.time - self._unseen_from < LOOK_GAP - 1e-3:
            return None
        self._unseen_from = previous.until
        return previous
