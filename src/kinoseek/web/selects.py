"""Routes that export selects. The result is downloaded, so the page can never write to the server's disk."""

import tempfile
import zipfile
from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse

from kinoseek.core.types import as_text
from kinoseek.exporting.export import SUFFIXES, export
from kinoseek.web import models
from kinoseek.web.state import Server

router = APIRouter(prefix="/api/exports")


@router.post("")
def make_export(server: Server, asked: models.Export) -> models.Exported:
    """Clips, a reel, a contact sheet, a table or a timeline. Several files come as one ZIP."""
    hits = [select.model_dump() | {"path": server.path_of(select.id)} for select in asked.selects]
    folder = tempfile.TemporaryDirectory(dir=server.scratch, ignore_cleanup_errors=True)
    out = Path(folder.name, "selects" + SUFFIXES[asked.format])
    report = export(hits, out, format=asked.format, handles=asked.handles)
    if len(report.files) > 1:
        with zipfile.ZipFile(result := Path(folder.name, "selects.zip"), "x") as archive:
            for file in report.files:
                archive.write(file, as_text(file.name))
                file.unlink()
    else:
        [result] = report.files
    problems = [as_text(str(problem)) for problem in report.problems]
    return models.Exported(url=f"{router.prefix}/{server.exports.add((folder, result))}", problems=problems)


@router.get("/{name}", response_class=FileResponse)
def download(server: Server, name: str) -> FileResponse:
    """One of the last few exports."""
    path = server.exports.get(name)[1]
    return FileResponse(path, filename=as_text(path.name))
