"""Transcribing, beside faster-whisper with the same weights (int8, batched, greedy). Each is a whole process.

pip install faster-whisper jiwer
python benchmarks/speech.py [long] [short]
python benchmarks/speech.py errors OLD_SRC    word errors on every utterance, beside those of version 0.2.0
"""

import json
import os
import re
import shutil
import subprocess
import sys
import wave

import numpy as np
from common import DATA, KINOSEEK, WORK, parts, read_csv, scratch, timed

import kinoseek
from kinoseek.models.naming import folder_of

MODEL = "openai/whisper-base"
ROWS = read_csv(DATA / "speech" / "transcripts.csv")
PEER = """
import json, sys
from faster_whisper import BatchedInferencePipeline, WhisperModel
model = BatchedInferencePipeline(WhisperModel(sys.argv[1], "cpu", compute_type="int8", cpu_threads=int(sys.argv[2])))
for path in sys.argv[3:]:
    segments, _ = model.transcribe(path, beam_size=1, batch_size=8)
    print(json.dumps({"text": "".join(segment.text for segment in segments)}))
"""
RELEASED = """
import json, subprocess, sys
from kinoseek.encoders.naming import resolve
from kinoseek.media.audio import sound
from kinoseek.stages import speech
stage = speech.SpeechStage(resolve(sys.argv[1]))
for path in sys.argv[3:]:  # it opens no sound files, so each is wrapped as a video's would be
    subprocess.run(["ffmpeg", "-v", "error", "-y", "-i", path, "-c", "copy", sys.argv[2]], check=True)
    with open(sys.argv[2], "rb") as file:
        blocks = speech._blocks(sound(file, 16000, 1))
        windows = [block[first:last] for block in blocks for first, last in speech._voiced_windows(block)]
    print(json.dumps({"text": " ".join(cue.text for window in windows for cue in stage._recognise(window, 0))}))
"""


def run_peer(paths):
    converted = WORK / "faster-whisper"
    if not converted.exists():
        from ctranslate2.converters import TransformersConverter

        files = ["tokenizer.json", "preprocessor_config.json"]
        TransformersConverter(str(folder_of(MODEL)), copy_files=files).convert(str(converted), quantization="int8")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    return timed(sys.executable, "-c", PEER, converted, os.cpu_count(), *paths)


def word_errors(references, texts):
    import jiwer

    def plain(text):
        text = text.lower().replace("mr.", "mister").replace("mrs.", "missus").replace("\u2019", "'")
        return " ".join(re.sub(r"[^\w']+", " ", text).split())

    return 100 * jiwer.wer([plain(text) for text in references], [plain(text) for text in texts])


def compare(name, ours, our_texts, paths, references):
    peer = run_peer(paths)
    print(
        f"{name}: {peer.seconds / ours.seconds:.2f} times as fast ({ours.seconds:.1f} s against {peer.seconds:.1f}); "
        f"word errors {word_errors(references, our_texts):.1f}% against "
        f"{word_errors(references, [row['text'] for row in peer.rows]):.1f}%"
    )


def convert_once():
    timed(*KINOSEEK, "index", DATA / "speech" / ROWS[0]["path"], "--speech", "--library", scratch())


def long():
    """The 50 English utterances in one file, half a second apart."""
    english = [row for row in ROWS if row["language"] == "en"]
    path = scratch() / "talk.wav"
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        for row in english:
            decoding = [
                "ffmpeg",
                "-v",
                "error",
                "-i",
                DATA / "speech" / row["path"],
                "-f",
                "s16le",
                "-ar",
                "16000",
                "-",
            ]
            file.writeframes(subprocess.run(decoding, capture_output=True, check=True).stdout + bytes(16_000))
    convert_once()
    ours = timed(*KINOSEEK, "transcript", path, "--json", "--library", scratch())
    text = " ".join(row["text"] for row in ours.rows)
    compare("one long file", ours, [text], [path], [" ".join(row["text"] for row in english)])


def indexed(rows):
    """Each utterance as a file of its own, through `index --speech`: the run, the texts and the paths."""
    folder = scratch()
    paths = [shutil.copyfile(DATA / "speech" / row["path"], folder / row["path"]) for row in rows]
    library = scratch()
    run = timed(*KINOSEEK, "index", folder, "--speech", "--library", library)
    return run, [" ".join(cue.text for cue in kinoseek.transcript(path, library=library)) for path in paths], paths


def short():
    """Every third utterance, in five languages."""
    rows = ROWS[::3]
    convert_once()
    compare(f"{len(rows)} short files", *indexed(rows), [row["text"] for row in rows])


def errors():
    kept = WORK / "released-speech.jsonl"  # the release takes minutes
    _, texts, paths = indexed(ROWS)
    if not kept.exists():
        command = [sys.executable, "-c", RELEASED, MODEL, scratch() / "sound.mkv", *paths]
        kept.write_text(timed(*command, env={"PYTHONPATH": sys.argv[-1]}).output)
    released = [json.loads(line)["text"] for line in kept.read_text().splitlines()]
    references = [row["text"] for row in ROWS]
    print(f"word errors: {word_errors(references, texts):.1f}%; the release {word_errors(references, released):.1f}%")
    differences = []
    for draw in np.random.default_rng(0).integers(len(ROWS), size=(200, len(ROWS))):
        said, ours, theirs = ([column[row] for row in draw] for column in (references, texts, released))
        differences.append(word_errors(said, ours) - word_errors(said, theirs))
    print("95% interval of the difference:", np.percentile(differences, [2.5, 97.5]).round(1))


if __name__ == "__main__":
    parts(*([errors] if "errors" in sys.argv else [long, short]))
