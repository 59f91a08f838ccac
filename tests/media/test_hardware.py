"""Decoding on a device gives software's pictures, whatever the device does. The device is imitated in software."""

import itertools

import av
import numpy as np
import pytest
from footage import ffmpeg

from kinoseek.media import decode, hardware
from kinoseek.media.decode import Means, decoding_with
from kinoseek.media.devices import decoding_devices
from kinoseek.media.opening import open_media

TIMES = [0.0, 0.5, 0.6, 2.0, 3.1, 3.2, 5.9]
READINGS = {
    "every": lambda video: video.every(),
    "at": lambda video: video.at(TIMES),
    "keyframes, then runs": lambda video: itertools.chain(video.near(np.arange(0, 6, 0.8)), video.every(2.5, 4.5)),
}


class Device:
    """Gives NV12, as devices do. `fault` changes the frames of the packet with a number, or raises."""

    def __init__(self, software, fault):
        self.codec = av.CodecContext.create(software.name, "r")
        self.codec.extradata = software.extradata
        self.flush_buffers = self.codec.flush_buffers
        self.fault = fault
        self.skip_frame = "DEFAULT"
        self.packets = 0

    def decode(self, packet):
        self.packets += 1
        self.codec.skip_frame = self.skip_frame
        return self.fault(self.packets, [frame.reformat(format="nv12") for frame in self.codec.decode(packet)])


def failing_at(place):
    def fault(number, frames):
        if number >= place:
            raise av.error.ExternalError(-1, "the device has gone")
        return frames

    return fault


def spoiling(is_spoilt):
    def fault(number, frames):
        for frame in filter(is_spoilt, frames):
            luma = np.frombuffer(frame.planes[0], np.uint8).reshape(frame.height, -1)
            luma[32:48, 32:48] ^= 0x80  # one block
        return frames

    return fault


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("device") / "open-gops.mp4"
    codec = ["-preset", "veryfast", "-x264-params", "keyint=20:open-gop=1:b-adapt=0:scenecut=0"]
    ffmpeg("-f", "lavfi", "-i", "testsrc2=s=400x224:r=25:d=6", *codec, path)
    return path


@pytest.fixture(autouse=True)
def any_video_is_worth_it(monkeypatch):
    monkeypatch.setattr(decode, "_MIN_DEVICE_PIXELS", 0)
    monkeypatch.setattr(decode, "_MIN_DEVICE_SECONDS", 0)


def pictures(path, reading, devices=()):
    with decoding_with(Means(1, devices)), open_media(path) as media:
        found = [(picture.time, picture.rgb(160)) for picture in READINGS[reading](media)]
        return [time for time, _ in found], np.array([pixels for _, pixels in found], int), media.info.damage


def assert_as_in_software(video, reading, fault, monkeypatch):
    """Gives the codec that was used."""
    codecs = []

    def on_device(software, devices):
        codecs.append(hardware.HardwareCodec(Device(software, fault), software))
        return codecs[-1]

    monkeypatch.setattr(decode, "on_device", on_device)
    times, pixels, damage = pictures(video, reading, ("imitation",))
    expected_times, expected_pixels, _ = pictures(video, reading)

    assert (times, damage) == (expected_times, None)
    assert np.array_equal(pixels, expected_pixels)
    [codec] = codecs
    return codec


@pytest.mark.parametrize("reading", READINGS)
def test_a_good_device_takes_over_from_software(reading, video, monkeypatch):
    fed = []
    real = hardware._fed
    monkeypatch.setattr(hardware, "_fed", lambda codec, *rest: fed.append(type(codec)) or real(codec, *rest))

    codec = assert_as_in_software(video, reading, lambda number, frames: frames, monkeypatch)

    assert codec.is_on_device
    assert set(fed[-15:]) == {Device}


@pytest.mark.parametrize("reading", READINGS)
@pytest.mark.parametrize("place", [1, 4, 15, 21, 22, 24, 43])
def test_no_frame_is_lost_wherever_a_device_fails(reading, place, video, monkeypatch):
    assert not assert_as_in_software(video, reading, failing_at(place), monkeypatch).is_on_device


@pytest.mark.parametrize("reading", READINGS)
@pytest.mark.parametrize(
    "fault",
    [spoiling(lambda frame: True), spoiling(lambda frame: not frame.key_frame), lambda number, frames: []],
    ids=["all frames wrong", "predicted frames wrong", "no frames"],
)
def test_a_device_that_gives_other_pictures_is_dropped(reading, fault, video, monkeypatch):
    assert not assert_as_in_software(video, reading, fault, monkeypatch).is_on_device


def test_a_device_is_dropped_before_the_packets_kept_for_software_fill_the_memory(video, monkeypatch):
    monkeypatch.setattr(hardware, "_MAX_HISTORY_BYTES", 30_000)

    assert not assert_as_in_software(video, "every", lambda number, frames: frames, monkeypatch).is_on_device


def test_a_kind_of_device_that_ffmpeg_lacks_leaves_software(video):
    assert pictures(video, "at", ("no-such-device",))[0] == pictures(video, "at")[0]


def test_devices_can_be_switched_off(monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    assert decoding_devices() == ("videotoolbox",)

    monkeypatch.setenv("KINOSEEK_HARDWARE_DECODING", "0")
    assert decoding_devices() == ()
