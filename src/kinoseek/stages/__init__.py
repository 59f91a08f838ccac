"""The work done on one open file."""
