"""Jobs that misbehave, for the web server's workers."""

import os
import time

import psutil


def identify(caller):
    print("a library's chatter")
    return os.getpid(), os.nice(0)


def crash(caller):
    psutil.Process().kill()


def spin(caller):
    caller.send(os.getpid())
    while True:
        caller.check()
        time.sleep(0.01)


def hang(caller):
    caller.send(os.getpid())
    time.sleep(600)


def fail(caller, make_error):
    raise make_error()
