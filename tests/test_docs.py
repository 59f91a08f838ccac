"""The guides run as they are written, and the reference leaves nothing out."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main
from systems import posix_only

import kinoseek
from kinoseek.cli import app

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"


@posix_only
@pytest.mark.parametrize(
    ("guide", "printed", "made"),
    [
        ("archive", r'"Time for a break."', "reel.mp4"),
        ("dataset", r"000000003\.mp4", "dataset/report.html"),
        ("training", r"(?m)^\s*1 .* 0:(08|09|10|11)\.\d +media/tour.mp4", "my-model/loss.png"),
    ],
)
def test_a_guide_runs_as_written(guide, printed, made, tmp_path):
    script = "".join(re.findall(r"(?ms)^```sh\n(.*?)^```", (DOCS / "guides" / f"{guide}.md").read_text()))
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    assert re.search(printed, done.stdout), done.stdout
    assert (tmp_path / made).exists()


def test_the_reference_has_every_option_and_name():
    reference = (DOCS / "reference.md").read_text()
    for name, command in typer.main.get_command(app).commands.items():
        row = re.search(rf"(?m)^\| \[?`{name}`.*", reference)[0]
        spellings = [{*option.opts, *option.secondary_opts} for option in command.params if option.opts[0][0] == "-"]
        listed = {*re.findall(r"`(--[\w-]+)`", row)}
        assert [names for names in spellings if not names & {*listed, "--library", "--json"}] == [], name
        assert listed <= set().union(*spellings), name
    assert [name for name in dir(kinoseek) if not re.search(rf"[`=]{name}\b", reference)] == []


def test_links_and_module_names_lead_somewhere():
    for page in [ROOT / "README.md", *DOCS.rglob("*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            assert (path := page.parent / target if target else page).exists(), (page, target)
            assert not anchor or re.search(rf"(?im)^#+ {anchor.replace('-', '.')}$", path.read_text()), (page, anchor)
    for module in re.findall(r"`(\w+/[\w./]*)`", (DOCS / "papers.md").read_text().partition("##")[2]):
        assert (ROOT / "src" / "kinoseek" / module).exists(), module
