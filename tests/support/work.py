"""Hits as the tests of projects and the log give them."""


def span(path, start, end, **fields):
    return {"path": path, "start": start, "end": end, **fields}
