"""transcript."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

import kinoseek
from kinoseek.cli.options import CacheOption, JsonOption
from kinoseek.cli.output import clock, print_json, print_table, progress_bar, say

app = Typer()


@app.command()
def transcript(
    video: Path,
    model: Annotated[str | None, Option(help="A Whisper model. Default: openai/whisper-base.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write a new .srt or .vtt file.")] = None,
    library: CacheOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print the subtitles of a video or sound file, or else recognise its speech.

    kinoseek transcript interview.mp4 --out interview.srt
    """
    with progress_bar() as on_progress:
        cues = kinoseek.transcript(video, model=model, out=out, library=library, on_progress=on_progress)
    if as_json:
        print_json(cues)
    if not cues:
        say("No subtitles and no speech, so nothing was written." if out else "No subtitles and no speech.")
    elif out:
        say(f"Wrote {len(cues)} lines to {out}.")
    elif not as_json:
        rows = [(clock(cue.start), clock(cue.end), cue.text) for cue in cues]
        print_table([">From", ">To", f"Text ({cues[0].origin})"], rows)
