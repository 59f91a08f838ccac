"""doctor."""

from typer import Typer

import kinoseek
from kinoseek.cli.options import JsonOption, LibraryOption, ModelOption
from kinoseek.cli.output import print_json, print_table

app = Typer()


@app.command()
def doctor(model: ModelOption = None, library: LibraryOption = None, as_json: JsonOption = False) -> None:
    """Say what hardware, precision, models and disk will be used."""
    found = kinoseek.doctor(library=library, model=model)
    if as_json:
        print_json([found])
        return
    rows = [
        ("Python", found.python),
        ("Processor", f"{found.processor}, {found.cores} cores"),
        ("GPU", found.gpu or "none; the processor is used"),
        ("Precision", found.precision or "chosen at first use, by a check against float32"),
        ("Indexed", f"{found.files} files"),
        *((f"Model for {m.job}", m.name + " (not here yet)" * (not m.downloaded)) for m in found.models),
        *(
            (f.job.capitalize(), f"{f.path}: {f.bytes / 1e9:.2f} GB used, {f.free_bytes / 1e9:.0f} GB free")
            for f in found.folders
        ),
        *(
            (f"Extra: {name}", "installed" if there else f'pip install ".[{name}]"')
            for name, there in found.extras.items()
        ),
    ]
    print_table(["kinoseek", found.version], rows)
