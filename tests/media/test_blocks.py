"""A file read in blocks is the file, and its hash is that of all its bytes, however the reader jumps about."""

import io
import random

import pytest
import xxhash

from kinoseek.media import blocks, identity
from kinoseek.media.blocks import BlockFile

BLOCK = 1000


@pytest.fixture
def fetched(monkeypatch):
    """The sizes of the reads that reach the drive. Blocks are small."""

    class Counting(io.FileIO):
        def read(self, size):
            data = super().read(size)
            sizes.append(len(data))
            return data

    sizes = []
    monkeypatch.setattr(blocks, "BLOCK_BYTES", BLOCK)
    monkeypatch.setattr(blocks, "open_file", Counting)
    return sizes


@pytest.mark.parametrize("seed", range(30))
def test_any_reads_give_the_files_bytes_and_its_identity(seed, fetched, tmp_path):
    rng = random.Random(seed)
    content = rng.randbytes(rng.choice([0, 1, BLOCK, 5 * BLOCK + 7, 200 * BLOCK]))
    path = tmp_path / "file"
    path.write_bytes(content)
    given = {number: content[number * BLOCK :][:BLOCK] for number in range(0, len(content) // BLOCK, 7)}

    with BlockFile(path, given if seed % 2 else {}, hashes=True) as file:
        file.capacity = rng.choice([0, 3, 500])
        for _ in range(100):
            start, size = rng.randrange(len(content) + 5), rng.randrange(3 * BLOCK)
            file.seek(start)
            assert file.read(size) == content[start : start + size]
            assert len(file.held) <= file.capacity + blocks._MAX_EARLY_BLOCKS

        assert file.identity(lambda: None) == (xxhash.xxh3_128_hexdigest(content), identity.sample(path))


def test_a_reader_that_starts_at_the_end_and_steps_back_costs_one_reading(fetched, tmp_path):
    path = tmp_path / "file"
    path.write_bytes(random.Random(0).randbytes(300 * BLOCK))

    with BlockFile(path, {}, hashes=True) as file:
        file.capacity = 12
        for start in [295, *(first + step for first in range(0, 280, 10) for step in (0, 5, 2))]:
            file.seek(start * BLOCK)
            file.read(5 * BLOCK)
        file.identity(lambda: None)

    assert sum(fetched) == 300 * BLOCK
