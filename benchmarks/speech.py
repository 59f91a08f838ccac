"""Transcribing, beside faster-whisper with the same weights (int8, batched, greedy). Each is a whole process.

pip install faster-whisper jiwer
python benchmarks/speech.py [long] [short]
"""

import os
import re
import shutil
import subprocess
import sys
import wave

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


def short():
    """Every third utterance, in five languages, as a file of its own, through `index --speech`."""
    rows = ROWS[::3]
    folder = scratch()
    paths = [shutil.copyfile(DATA / "speech" / row["path"], folder / row["path"]) for row in rows]
    library = scratch()
    convert_once()
    ours = timed(*KINOSEEK, "index", folder, "--speech", "--library", library)
    texts = [" ".join(cue.text for cue in kinoseek.transcript(path, library=library)) for path in paths]
    compare(f"{len(paths)} short files", ours, texts, paths, [row["text"] for row in rows])


if __name__ == "__main__":
    parts(long, short)
