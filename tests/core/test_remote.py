"""Object storage, against a server on loopback that keeps each bucket in a region of its own."""

import http.server
import threading

import pytest
from pyarrow import fs

from kinoseek.core import remote

REGIONS = {"lisbon": "eu-west-1", "osaka": "ap-northeast-3"}


class RegionalHandler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        region = REGIONS[self.path.split("/")[1]]
        is_signed_for_it = f"/{region}/s3/" in self.headers.get("Authorization", "")
        self.send_response(200 if is_signed_for_it else 301)
        self.send_header("x-amz-bucket-region", region)
        self.send_header("Content-Length", len(region) if is_signed_for_it else 0)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def account(monkeypatch):
    names = {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b", "AWS_REGION": "us-east-1"}
    for name, value in (names | {"AWS_EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(name, value)
    for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.delenv(name, raising=False)
    yield
    remote._store_of.cache_clear()


def test_each_bucket_is_reached_in_its_own_region(monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), RegionalHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        try:
            sizes = [remote.as_path(f"s3://{bucket}/a.mp4").stat().st_size for bucket in REGIONS]
        finally:
            server.shutdown()

    assert sizes == [len(region) for region in REGIONS.values()]


def test_without_an_endpoint_pyarrow_is_asked_for_the_region(monkeypatch):
    monkeypatch.setattr(fs, "resolve_s3_region", REGIONS.get)
    monkeypatch.setattr(fs, "S3FileSystem", lambda endpoint_override, region: region)

    assert [remote.as_path(f"s3://{bucket}/a.mp4").store for bucket in REGIONS] == list(REGIONS.values())
