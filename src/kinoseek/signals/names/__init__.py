"""The names of files and of the folders that they lie in."""
