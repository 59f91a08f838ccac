"""Our Whisper against transformers', and its parts against plain versions."""

import itertools

import numpy as np
import pytest
from voices import DINNER, RATE, WEATHER, noise, placed, spoken

from kinoseek.core.errors import ModelError
from kinoseek.models.naming import files_of, resolve
from kinoseek.models.speech.whisper import model
from kinoseek.models.speech.whisper.checkpoint import Checkpoint
from kinoseek.models.speech.whisper.decoding import Hypothesis
from kinoseek.models.speech.whisper.languages import parts_between, spans_by_language
from kinoseek.models.speech.whisper.mel import log_mel
from kinoseek.models.speech.whisper.words import HeardWord, _monotonic_starts, words_of


@pytest.fixture(scope="module")
def ref():
    return resolve("openai/whisper-base")


@pytest.fixture(scope="module")
def checkpoint(ref):
    return Checkpoint.read(files_of(ref))


def text_of(words):
    return "".join(word.text for word in words).strip()


@pytest.mark.parametrize("bins", [80, 128])
def test_the_spectrogram_equals_that_of_transformers(bins):
    from transformers import WhisperFeatureExtractor

    samples = placed(5, (0, spoken(WEATHER))) + noise(5, 0.003)
    expected = WhisperFeatureExtractor(bins)(samples, sampling_rate=RATE).input_features[0]

    np.testing.assert_allclose(log_mel(samples, bins), expected, atol=2e-4)


def test_the_processor_and_the_gpus_path_hear_the_same_words_at_the_same_times(ref, monkeypatch):
    # The first row finishes first, and the last takes its place. Its language is told for each half.
    twice = model.PackedSpeech(placed(6, (0, spoken(DINNER)), (3, spoken(WEATHER)[-2 * RATE :])), [3])
    windows = [model.PackedSpeech(spoken("Good morning.")), twice]
    monkeypatch.setenv("KINOSEEK_CORES", "1")
    monkeypatch.setenv("KINOSEEK_DEVICE", "cpu")
    ours = model.Whisper(ref).transcribe(windows)
    monkeypatch.setattr(model, "best_gpu", lambda: "cuda")
    through_torch = model.Whisper(ref).transcribe(windows)

    assert [*map(text_of, ours)] == [*map(text_of, through_torch)]
    assert (text_of(ours[0]), text_of(ours[1][:10])) == ("Good morning.", DINNER)
    assert [word.end for word in ours[1]] == pytest.approx([word.end for word in through_torch[1]], abs=0.1)


def test_speech_that_the_model_passes_over_is_heard_again(ref, monkeypatch):
    answers = iter([[HeardWord(0, 1, " one"), HeardWord(8, 10, " three")], [HeardWord(1, 6, " two")]])
    monkeypatch.setattr(model, "words_of", lambda *arguments: next(answers))
    samples = placed(10, (0, spoken("One.")), (2, spoken("Two.")))

    [words] = model.Whisper(ref).transcribe([model.PackedSpeech(samples)])

    assert [(word.start, word.text) for word in words] == [(0, " one"), (2, " two"), (8, " three")]


def test_a_window_is_split_where_its_language_changes(checkpoint):
    token_of = {name: token for token, name in checkpoint.languages.items()}
    language_at = [{0: "en", 3: "en", 6: "de", 9: "en"}, {0: "fr", 6: "fr"}]

    class Listener:
        def first_logits(self, token, visible):
            logits = np.zeros((2, 52_000), np.float32)
            for row, languages in enumerate(language_at):
                logits[row, token_of[languages[round(visible[row].argmax() / 50)]]] = 10
            return logits

    parts = [parts_between([3, 4, 6, 9], 12), parts_between([6, 7.5], 8)]

    assert spans_by_language(Listener(), checkpoint, parts) == [[(0, 6), (6, 9), (9, 12)], [(0, 8)]]


@pytest.mark.parametrize(("lead", "language"), [(1, "en"), (5, "ar")])
def test_a_part_that_is_heard_again_leaves_its_windows_language_only_on_clear_evidence(checkpoint, lead, language):
    token_of = {name: token for token, name in checkpoint.languages.items()}
    logits = np.zeros(52_000, np.float32)
    logits[[token_of["en"], token_of["ar"]]] = 10, 10 + lead
    part = model.PackedSpeech(noise(6, 0.1)).part(0, 3, "en")
    hypothesis = Hypothesis(checkpoint, len(part.samples), part.likely_language)

    hypothesis.advance(logits, np.ones(1500, np.float32))

    assert hypothesis.language == language


def forced(checkpoint, language, tokens):
    hypothesis = Hypothesis(checkpoint, RATE)
    language_token = next(token for token, name in checkpoint.languages.items() if name == language)
    for token in itertools.chain([language_token, 0, 0], tokens, [checkpoint.end_token]):
        logits = np.zeros(52_000, np.float32)
        logits[token] = 1
        hypothesis.advance(logits, np.ones(1500, np.float32))
        if hypothesis.is_finished:
            break
    return hypothesis


def test_a_loop_is_cut_to_one_turn_but_a_real_repeat_stays(checkpoint):
    looping = itertools.chain([400], itertools.cycle([500, 501, 502]))

    assert forced(checkpoint, "en", looping).tokens == [400, 500, 501, 502]
    assert forced(checkpoint, "en", [500, 501] * 5).tokens == [500, 501] * 5


def test_chinese_is_split_into_whole_characters(ref, checkpoint):
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(files_of(ref) / "tokenizer.json"))
    tokens = tokenizer.encode("鸭蛋。", add_special_tokens=False).ids

    assert len(tokens) > 3
    assert [word.text for word in words_of(forced(checkpoint, "zh", tokens), checkpoint)] == ["鸭", "蛋。"]


def test_the_alignment_is_the_best_of_all_monotonic_ones():
    scores = np.random.default_rng(0).random((4, 9)) ** 4

    def worth(starts):
        edges = [*starts, 9]
        return sum(scores[row, first:after].sum() for row, (first, after) in enumerate(itertools.pairwise(edges)))

    best = max(((0, *starts) for starts in itertools.combinations(range(1, 9), 3)), key=worth)
    assert worth(_monotonic_starts(scores)) == pytest.approx(worth(best))


def test_another_kind_of_model_is_refused_by_name(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')

    with pytest.raises(ModelError, match="cannot be loaded as a Whisper model: its type is bert"):
        model.Whisper(resolve(tmp_path))
