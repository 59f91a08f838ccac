"""Files made by an outside generator, checked against its own answers."""

import numpy as np
import pytest
from footage import picture_error
from PIL import Image

import kinoseek
from kinoseek.media.opening import open_media

pytestmark = pytest.mark.shared
STATES = {"video": "indexed", "image": "indexed", "partial": "partial", "skipped": "skipped", "error": "failed"}


def test_every_file_gets_its_outcome_and_size(kit, opened):
    folder, expected = kit
    kinoseek.index(folder / "media")
    found = {str(file.path.relative_to(folder)): file for file in kinoseek.status()}

    states = {name: STATES[answer["outcome"]] for name, answer in expected["files"].items()}
    recordings = [name for name in states if "/audio_" in name]  # the generator expects them to be passed over
    assert [found[name].kind for name in recordings] == ["sound", "sound"]
    assert {name: file.state for name, file in found.items()} == states | dict.fromkeys(recordings, "indexed")
    for name, answer in expected["files"].items():
        assert (found[name].width, found[name].height) == (answer.get("width"), answer.get("height")), name
        assert bool(found[name].reason) == (found[name].state != "indexed"), name
        if "duration" in answer:
            assert found[name].duration == pytest.approx(answer["duration"], abs=answer["tolerance"] + 0.04), name


def test_every_look_shows_the_right_picture_at_the_right_time(kit):
    folder, expected = kit
    for name, answer in expected["files"].items():
        if "shots" not in answer:
            continue
        with open_media(folder / name) as media:
            for look in media.looks(1.0):
                rgb, cuts = look.rgb(), np.array(answer.get("cuts", []))
                if answer["outcome"] != "image":
                    told = 9 * (rgb[-3].mean(1) > 128).mean() + answer["story_shift"]
                    assert look.time == pytest.approx(told, abs=answer["tolerance"] + 0.03), name
                    if np.abs(cuts - look.time).min() <= answer["tolerance"]:
                        continue
                shot = Image.open(folder / answer["shots"][(cuts <= look.time).sum()])
                assert picture_error(rgb, np.asarray(shot.resize(rgb.shape[1::-1]))) < 6, name
