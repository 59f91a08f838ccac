"""The search index: a copy of the catalogue's vectors, arranged so that few need be read. Always rebuildable."""
