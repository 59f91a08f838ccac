"""Our `s3://` paths beside universal-pathlib on s3fs, against SeaweedFS on loopback.

    pip install --target peers s3fs universal-pathlib
    PYTHONPATH=peers python benchmarks/storage.py

Needs SeaweedFS's `weed` on PATH. Each figure is the best of three fresh processes. Processor time is the client's.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from common import HERE, scratch
from pyarrow import fs

sys.path.append(str(HERE.parent / "tests" / "support"))
from servers import s3_server

OBJECTS, MOVIE_MEGABYTES = 1000, 64
CLIENTS = {
    "kinoseek": """
from kinoseek.core.remote import as_path as path
listing = lambda folder: folder.listing(deep=True)
""",
    "s3fs": """
from upath import UPath as path
listing = lambda folder: folder.fs.find(folder.path, detail=True)
""",
}
CLIENT = """
import json, time
figures, last = {{}}, (time.perf_counter(), time.process_time())
def lap(name):
    global last
    now = time.perf_counter(), time.process_time()
    figures[name], last = [after - before for before, after in zip(last, now)], now
{client}
lap("import")
path("s3://footage/movie").stat()
lap("first stat")
assert len(listing(path("s3://footage/small"))) >= {objects}
lap("list {objects} objects")
for number in range(100):
    with path(f"s3://footage/small/{{number % 10}}/{{number}}").open("rb") as file:
        assert len(file.read()) == 20_000
lap("read 100 small objects")
with path("s3://footage/movie").open("rb") as file:
    while file.read(1 << 18):
        pass
lap("read {megabytes} MB in order")
with path("s3://footage/movie").open("rb") as file:
    for tenth in (0, 9, 3, 6, 1):
        file.seek(tenth * {megabytes} * 100_000)
        file.read(1 << 18)
lap("five seeks")
print(json.dumps(figures))
"""


def fill(endpoint):
    store = fs.S3FileSystem(endpoint_override=endpoint, allow_bucket_creation=True)
    store.create_dir("footage")

    def put(key, size):
        with store.open_output_stream(f"footage/{key}") as file:
            file.write(os.urandom(size))

    put("movie", MOVIE_MEGABYTES * 10**6)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: put(f"small/{number % 10}/{number}", 20_000), range(OBJECTS)))


def measure(client):
    program = CLIENT.format(client=client, objects=OBJECTS, megabytes=MOVIE_MEGABYTES)
    return json.loads(subprocess.check_output([sys.executable, "-c", program]))


def main():
    with s3_server(scratch()) as variables:
        os.environ.update(variables)
        fill(variables["AWS_ENDPOINT_URL"])
        rounds = [{name: measure(client) for name, client in CLIENTS.items()} for _ in range(3)]
    for step in rounds[0]["kinoseek"]:
        for clock, label in enumerate(("wall", "processor")):
            ours, theirs = (min(figures[name][step][clock] for figures in rounds) for name in CLIENTS)
            print(f"{step:26}{label:10} kinoseek {ours:6.3f} s, s3fs {theirs:6.3f} s: {theirs / ours:5.1f} times")


if __name__ == "__main__":
    main()
