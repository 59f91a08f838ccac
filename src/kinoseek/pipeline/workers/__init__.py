"""Worker processes, which decode files and run a stage's Python, while the models stay in the main process.

They let decoding use every core, and a file that crashes or hangs its decoder costs only a worker. `child` is the
program that a worker runs. `pool` talks to workers, and `supervisor` gives them files.
"""
