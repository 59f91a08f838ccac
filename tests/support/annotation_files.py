"""Small annotation files, made from Python values."""

import json
import pickle


def write(folder, files):
    """Writes each content under its name, and returns the first file."""
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if path.suffix in (".pkl", ".pickle"):
            path.write_bytes(pickle.dumps(content))
        else:
            path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return folder / next(iter(files))
