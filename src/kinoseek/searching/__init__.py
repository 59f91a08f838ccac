"""The line that every search takes: parse, retrieve from each signal, fuse into moments, judge, and list."""
