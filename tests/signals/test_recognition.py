"""Speech is found on whichever track or channel has it, once, and at its time."""

import numpy as np
import pytest
from commands import SHARED
from footage import ffmpeg
from voices import DINNER, RATE, WEATHER, noise, placed, save_wav, spoken

from kinoseek.core.types import Clip
from kinoseek.media.audio import Channel, SoundBlock, every_channel
from kinoseek.media.cues import Word, unpack_cues
from kinoseek.media.opening import open_media
from kinoseek.models.naming import resolve
from kinoseek.models.speech.voice import VoiceDetector
from kinoseek.signals.speech.phrasing import lines_of
from kinoseek.signals.speech.recognition import SpeechExtractor
from kinoseek.signals.speech.windows import windows_of


@pytest.fixture(scope="module")
def detector():
    return VoiceDetector()


@pytest.fixture(scope="module")
def extractor():
    with SpeechExtractor(resolve("openai/whisper-base")) as made:
        yield made


def video_with(folder, *tracks):
    """Each track is a list of channels."""
    inputs = ["-f", "lavfi", "-i", "color=s=32x32:r=1"]
    maps = ["-map", "0"]
    for number, channels in enumerate(tracks, start=1):
        inputs += ["-i", save_wav(folder / f"{number}.wav", *channels)]
        maps += ["-map", str(number)]
    ffmpeg(*inputs, *maps, "-t", len(tracks[0][0]) / RATE, "-c:a", "pcm_s16le", folder / "video.mov")
    return folder / "video.mov"


def transcribe(extractor, path):
    with open_media(path) as media:
        track = extractor.start(media, Clip(path), lambda time: None).finish()
    return unpack_cues(track().data)


def in_a_room(samples, seed):
    rng = np.random.default_rng(seed)
    response = rng.normal(size=3000) * np.exp(-np.arange(3000) / 700) / 25
    response[0] = 1
    echoing = np.roll(np.convolve(samples, response)[: len(samples)], 1500)
    return (echoing / 2 + rng.normal(0, 0.004, len(samples))).astype(np.float32)


def heard_spans(detector, *channels):
    """The stream and the span of each window that Whisper would be given."""
    block = SoundBlock(0, {Channel(stream, 0): samples for stream, samples in enumerate(channels)})
    windows = [window for _, filled in windows_of([block], detector) for window in filled]
    seconds = [window.length / RATE for window in windows]
    return sorted(
        (window.channel.stream, round(window.span_in_file(0, 0)[0]), round(window.span_in_file(last, last)[1]))
        for window, last in zip(windows, seconds, strict=True)
    )


def test_eight_tracks_with_two_speakers_at_once_give_each_line_once(extractor, tmp_path):
    first = placed(8, (1, spoken(WEATHER)))
    second = placed(8, (2, spoken(DINNER)))
    tracks = [noise(8, 0.1), placed(8), in_a_room(first, 1), first, -first / 2, placed(8), noise(8, 0.001), second / 30]

    cues = transcribe(extractor, video_with(tmp_path, *([track] for track in tracks)))

    assert sorted(cue.text.rstrip(".!") for cue in cues) == sorted(f"{WEATHER} {DINNER}"[:-1].split(". "))


def test_opposed_channels_are_heard_and_words_keep_their_times_across_long_pauses(extractor, tmp_path):
    sound = placed(125, (3, spoken("Good morning.")), (118, spoken(DINNER)))  # the second runs from block to block

    cues = transcribe(extractor, video_with(tmp_path, [sound, -sound]))

    assert [cue.text for cue in cues] == ["Good morning.", DINNER]
    expected = [3, 3 + len(spoken("Good morning.")) / RATE, 118, 118 + len(spoken(DINNER)) / RATE]
    assert [cues[0].start, cues[0].end, cues[1].start, cues[1].end] == pytest.approx(expected, abs=0.35)
    dinner = next(word for word in cues[1].words if word.text == "dinner")
    assert dinner.start == pytest.approx(118 + len(spoken("We are going to have")) / RATE, abs=0.35)


@pytest.mark.shared
def test_speakers_of_different_languages_in_turn_are_not_translated(extractor, tmp_path):
    names = ["3080-5032-0000.flac", "fleurs-es-006.ogg", "367-130732-0008.flac", "fleurs-de-005.ogg"]
    inputs = [word for name in names for word in ("-i", SHARED / "data" / "speech" / name)]
    ffmpeg(*inputs, "-filter_complex", "concat=n=4:v=0:a=1", tmp_path / "turns.wav")

    text = " ".join(cue.text for cue in transcribe(extractor, tmp_path / "turns.wav"))

    assert [word for word in ("pleased", "luchadores", "boiler", "Wildtiere") if word not in text] == []


def test_whisper_is_spared_silence_noise_copies_and_other_microphones(detector):
    speech = placed(8, (1, spoken(WEATHER)))
    tone = np.sin(np.arange(8 * RATE) / 6).astype(np.float32) / 4

    assert heard_spans(detector, placed(8), noise(8, 0.1), tone) == []
    assert heard_spans(detector, in_a_room(speech, 1), speech, speech, in_a_room(speech, 2)) == [(1, 1, 4)]


def test_each_speaker_is_taken_from_their_own_microphone(detector):
    first = placed(12, (1, spoken(WEATHER)))
    second = placed(12, (7, spoken(DINNER)))

    spans = heard_spans(detector, first + in_a_room(second, 1) / 3, second + in_a_room(first, 2) / 3)

    assert spans == [(0, 1, 4), (1, 7, 10)]


def test_every_channel_comes_unmixed_and_in_time(tmp_path):
    channels = [noise(5, 0.1, seed) for seed in range(10)]

    with open(video_with(tmp_path, channels[:1], channels[1:]), "rb") as file:
        blocks = list(every_channel(file, RATE, 2))

    assert [block.first_sample for block in blocks] == [0, 2 * RATE, 4 * RATE]
    joined = [np.concatenate([block.channels[key] for block in blocks]) for key in sorted(blocks[0].channels)]
    np.testing.assert_allclose(joined, channels, atol=1e-4)


def timed(text, start):
    return [Word(start + n / 4, start + (n + 1) / 4, f" {word}") for n, word in enumerate(text.split())]


def test_lines_end_with_sentences_and_pauses_and_are_not_repeated_by_another_channel():
    long = "When the rain had finally stopped late in the evening, we all went down to the harbour to see the boats"
    one = timed("Mr. Hale came in. He sat down", 0) + timed(long, 10)
    other = timed("Mister Hale came in.", 0.2) + timed("He sat down", 30)

    assert [(cue.start, cue.text) for cue in lines_of([other, one])] == [
        (0, "Mr. Hale came in."),
        (1, "He sat down"),
        (10, "When the rain had finally stopped late in the evening,"),
        (12.5, "we all went down to the harbour to see the boats"),
        (30, "He sat down"),
    ]
