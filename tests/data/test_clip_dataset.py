"""The torch dataset, on a film whose frames show their own numbers."""

import multiprocessing
import tarfile

import pytest
import torch
from footage import RATE, SIZE, encode, number_on, numbered, photo
from torch.utils.data import DataLoader

from kinoseek import ClipDataset
from kinoseek.core.errors import DatasetError


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("numbered")
    encode(folder / "film.mp4", [numbered(photo("chelsea"), number) for number in range(120)])
    spans = [f"film.mp4,from {first},{first / RATE},{(first + 20) / RATE}" for first in (0, 45, 100)]
    (folder / "t.csv").write_text("\n".join(["path,caption,start,end", *spans]))
    return folder / "t.csv"


def numbers_on(frames):
    return [number_on(frame.permute(1, 2, 0).numpy()) for frame in frames]


@pytest.mark.parametrize("start_method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_workers_decode_the_middle_frames_of_each_span(table, start_method):
    dataset = ClipDataset(table, frames=4, size=None)
    dataset[0]  # the parent has decoded before it starts its workers

    [batch] = DataLoader(dataset, batch_size=3, num_workers=1, multiprocessing_context=start_method)

    expected = [[first + offset for offset in (2, 7, 12, 17)] for first in (0, 45, 100)]
    assert (batch["frames"].shape, batch["frames"].dtype) == ((3, 4, 3, SIZE[1], SIZE[0]), torch.uint8)
    assert list(map(numbers_on, batch["frames"])) == expected == (batch["times"] * RATE).round().tolist()
    assert (batch["caption"], batch["row"].tolist()) == (["from 0", "from 45", "from 100"], [0, 1, 2])


def test_random_frames_stay_in_their_segments_and_follow_the_seed_of_torch(table):
    dataset = ClipDataset(table, frames=4, size=None, sampling="random")

    def drawn(seed):
        torch.manual_seed(seed)
        return numbers_on(dataset[1]["frames"])

    assert drawn(0) == drawn(0) != drawn(1)
    assert all([(number - 45) // 5 for number in drawn(seed)] == [0, 1, 2, 3] for seed in range(5))


def test_clips_and_photos_in_a_shard_are_cut_to_one_square(table, footage, tmp_path):
    (tmp_path / "caption").write_text("something")
    with tarfile.open(tmp_path / "0.tar", "w") as tar:
        for key, path in enumerate([table.with_name("film.mp4"), footage / "photos" / "astronaut.jpg"]):
            tar.add(path, f"{key}{path.suffix}")
            tar.add(tmp_path / "caption", f"{key}.txt")

    [batch] = DataLoader(ClipDataset(tmp_path, frames=2, size=SIZE[1], transform=torch.Tensor.float), batch_size=2)

    left = (SIZE[0] - SIZE[1]) // 2
    centre = torch.tensor(photo("astronaut")[:, left : left + SIZE[1]]).permute(2, 0, 1)
    assert batch["frames"].shape == (2, 2, 3, SIZE[1], SIZE[1])
    assert (batch["frames"][1] - centre).abs().mean() < 8


def test_an_unreadable_row_gives_way_to_another_with_its_own_caption(table, tmp_path, caplog):
    (tmp_path / "t.csv").write_text(f"path,caption\nabsent.mp4,gone\n{table.with_name('film.mp4')},a cat\n")
    (tmp_path / "none.csv").write_text("path,caption\nabsent.mp4,gone\n")

    item = ClipDataset(tmp_path / "t.csv")[0]

    assert (item["caption"], item["row"]) == ("a cat", 1)
    assert "absent.mp4 cannot be read" in caplog.text
    for dataset in (ClipDataset(tmp_path / "t.csv", skip_unreadable=False), ClipDataset(tmp_path / "none.csv")):
        with pytest.raises(DatasetError, match=r"absent\.mp4 cannot be read"):
            dataset[0]
