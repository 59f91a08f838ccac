"""How many questions `ask` gets right, beside the same model shown evenly spaced frames.

    python benchmarks/asking.py [--set tuning] [--model NAME] [--endpoint URL]

The questions and their answers are model-labelled, from frames, captions and transcripts. Only the `tuning` set was
used to choose prompts and constants. `ask` must find the video itself for a question whose scope is `library`. The
baseline is always handed the right video, and is shown as many frames as `ask` may show, and no words.
"""

import argparse
import collections
import re
import time

import numpy as np
from common import DATA, HERE, WORK, read_csv

import kinoseek
from kinoseek.dialogue.respondent import Respondent
from kinoseek.media.opening import open_media
from kinoseek.models.conversation import PICTURE_SIDE, Message

LIBRARY = WORK / "asking"
COLOURS = "red orange yellow green blue turquoise purple pink brown black white grey gray cream beige blonde blond"
NUMBERS = "one two three four five six seven eight nine ten 1 2 3 4 5 6 7 8 9 10"
DECLINES = re.compile(r"\b(no|not|nothing|none|nobody|cannot|can't|isn't|aren't|doesn't|don't|unknown)\b", re.I)


def is_right(row, answer):
    """The marking rule, which was fixed before the first run.

    Where the footage has no answer, the reply must decline. Otherwise it must have one of the accepted words or its
    plural, and may not be `ask`'s own refusal. If it is a colour or a number, that must be the first one named which
    the question does not itself name.
    """
    if row["kind"] == "absent":
        return bool(DECLINES.search(answer))
    if answer.startswith("Nothing in the footage"):
        return False
    accepted = set(row["answers"].split("|"))
    words = re.findall(r"\w+", answer.lower())
    asked = set(re.findall(r"\w+", row["question"].lower()))
    for closed in (set(COLOURS.split()), set(NUMBERS.split())):
        if accepted <= closed:
            return next((word for word in words if word in closed - asked), None) in accepted
    return any(word in accepted or word.removesuffix("s") in accepted for word in words)


def with_even_frames(row, respondent):
    with open_media(DATA / row["video"]) as media:
        times = (np.arange(respondent.frames) + 0.5) * media.info.duration / respondent.frames
        frames = [picture.rgb(PICTURE_SIDE) for picture in media.at(times.tolist())]
    return respondent.loaded().reply([Message("user", [*frames, row["question"]])], respondent.max_tokens)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--set", default="test")
    parser.add_argument("--model")
    parser.add_argument("--endpoint")
    parser.add_argument("--frames", type=int)
    parser.add_argument("--only", choices=["ask", "even frames"])
    given = parser.parse_args()
    options = {"model": given.model, "endpoint": given.endpoint, "frames": given.frames}
    rows = read_csv(HERE / "questions.csv")
    kinoseek.index(sorted({DATA / row["video"] for row in rows}), library=LIBRARY)
    rows = [row for row in rows if row["set"] == given.set]
    respondent = Respondent.named(**options)

    def with_ask(row):
        within = [DATA / row["video"]] if row["scope"] == "video" else []
        return kinoseek.ask(row["question"], within=within, library=LIBRARY, **options).answer

    for name, answer_to in {"ask": with_ask, "even frames": lambda row: with_even_frames(row, respondent)}.items():
        if given.only not in (None, name):
            continue
        marks = collections.defaultdict(list)
        started = time.process_time()
        for row in rows:
            answer = answer_to(row)
            for group in ("all", row["kind"], row["scope"]):
                marks[group].append(is_right(row, answer))
            print("right" if marks["all"][-1] else "WRONG", row["question"], repr(answer), flush=True)
        counts = ", ".join(f"{group} {sum(own)}/{len(own)}" for group, own in marks.items())
        print(f"{name}: {counts}; {(time.process_time() - started) / len(rows):.1f} s of processor time a question")


if __name__ == "__main__":
    main()
