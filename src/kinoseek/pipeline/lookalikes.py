"""Tell, before a file is read, whether it may be a copy of one that has been done.

Only the whole hash can show that it is. But a file whose size or sample is like no other's is surely new, so it can be
hashed and decoded in one reading.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Lookalikes:
    """The sizes and samples of the content that is known, or under way. A sample of None may be any."""

    samples_by_size: dict[int, set[str | None]] = field(default_factory=dict)
    samples_of_any_size: set[str] = field(default_factory=set)
    sequences: set[Path] = field(default_factory=set)  # these are many files each, and are always hashed first

    def expect(self, sizes: Iterable[int]) -> None:
        """Note the sizes of a run's files, so that those which share one are sampled."""
        seen = set()
        for size in sizes:
            if size in seen:
                self.samples_by_size.setdefault(size, set())
            seen.add(size)

    def needs_sample(self, size: int) -> bool:
        return size in self.samples_by_size or bool(self.samples_of_any_size)

    def is_new(self, size: int, sample: str | None) -> bool:
        """Whether nothing looks like it. From then on, it does itself."""
        if sample in self.samples_of_any_size:
            return False
        if size not in self.samples_by_size:
            return True
        samples = self.samples_by_size[size]
        has_lookalike = bool(samples) and (sample is None or not samples.isdisjoint({sample, None}))
        samples.add(sample)
        return not has_lookalike
