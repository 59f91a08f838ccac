"""Makes SLOW_FOLDER a drive of 100 MB/s with no cache, for every Python process that has this folder on its path.

All those processes share the drive through the file SLOW_LEDGER: when it is next free, and the bytes that it has given.
"""

import builtins
import fcntl
import io
import os
import struct
import time

BYTES_A_SECOND = 100e6
READ_AHEAD_SECONDS = 0.02  # as any drive reads on for a moment while its reader is busy
LEDGER = struct.Struct("dd")
real_open = builtins.open


class SlowFile(io.FileIO):
    def readinto(self, buffer):
        return charged(super().readinto(buffer))

    def read(self, size=-1):
        data = super().read(size) if size >= 0 else super().readall()
        charged(len(data))
        return data

    def readall(self):
        return self.read()


def charged(size):
    with real_open(os.environ["SLOW_LEDGER"], "r+b", buffering=0) as ledger:
        fcntl.flock(ledger, fcntl.LOCK_EX)
        free_at, given = LEDGER.unpack(ledger.read())
        free_at = max(free_at, time.monotonic() - READ_AHEAD_SECONDS) + size / BYTES_A_SECOND
        ledger.seek(0)
        ledger.write(LEDGER.pack(free_at, given + size))
    time.sleep(max(0.0, free_at - time.monotonic()))
    return size


def slow_open(file, mode="r", buffering=-1, *args, **options):
    if mode != "rb" or isinstance(file, int) or not os.fsdecode(file).startswith(os.environ["SLOW_FOLDER"] + os.sep):
        return real_open(file, mode, buffering, *args, **options)
    raw = SlowFile(file, opener=options.get("opener"))
    return io.BufferedReader(raw) if buffering else raw


builtins.open = io.open = slow_open
