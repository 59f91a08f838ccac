"""What can go wrong with people's work."""

from collections.abc import Sequence
from typing import Any

from kinoseek.core.errors import KinoseekError, LibraryError


class NotFoundError(KinoseekError):
    """There is no such project, select, note, search or change."""


class ConflictError(KinoseekError):
    """A change would overwrite another that its maker has not seen, or take a name that is in use."""


class RestoredError(LibraryError):
    """The work file turned out to be damaged, and a backup has taken its place. The call can be made again."""


class WorkAtStakeError(KinoseekError):
    """Forgetting some files would take selects or notes with them. `stakes` has a line for each kind."""

    def __init__(self, stakes: Sequence[str]) -> None:
        self.stakes = list(stakes)
        listed = "".join(f"\n  {line}" for line in stakes)
        super().__init__(f"This would take out:{listed}\nNothing was done. To go on, pass --yes (in Python, yes=True).")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.stakes,)
