"""doctor."""

from typing import TYPE_CHECKING

from typer import Exit, Typer

import kinoseek
from kinoseek.cli.options import JsonOption, LibraryOption, ModelOption
from kinoseek.cli.output import print_json, print_table, say
from kinoseek.core.folders import library_folder

if TYPE_CHECKING:
    from kinoseek.api.diagnosis import Diagnosis

app = Typer()


@app.command()
def doctor(model: ModelOption = None, library: LibraryOption = None, as_json: JsonOption = False) -> None:
    """Check the library, and say what hardware, precision, models and disk will be used."""
    from kinoseek.core.database import repair_command

    found = kinoseek.doctor(library=library, model=model)
    if as_json:
        print_json([found])
    else:
        print_table(["kinoseek", found.version], _rows(found))
    if found.problems:
        say(f"The library is damaged. Run `{repair_command(library_folder(library))}` to salvage it.", style="red")
        raise Exit(1)


def _rows(found: "Diagnosis") -> list[tuple[str, str]]:
    is_counted = not any(problem.part == "catalogue" for problem in found.problems)
    rows = [
        ("Python", found.python),
        ("Processor", f"{found.processor}, {found.cores} cores"),
        ("GPU", found.gpu or "none; the processor is used"),
        ("Precision", found.precision or "chosen at first use, by a check against float32"),
        ("Indexed", f"{found.files} files" if is_counted else "unknown until the library is repaired"),
    ]
    for model in found.models:
        rows.append((f"Model for {model.job}", model.name if model.downloaded else f"{model.name} (not here yet)"))
    for folder in found.folders:
        use = f"{folder.bytes / 1e9:.2f} GB used, {folder.free_bytes / 1e9:.0f} GB free"
        rows.append((folder.job.capitalize(), f"{folder.path}: {use}"))
    for name, is_installed in found.extras.items():
        rows.append((f"Extra: {name}", "installed" if is_installed else f'pip install ".[{name}]"'))
    problems = [(f"Problem: {problem.part}", f"{problem.path}: {problem.cause}") for problem in found.problems]
    return rows + (problems or [("Problems", "none")])
