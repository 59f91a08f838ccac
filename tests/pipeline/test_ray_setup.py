"""A private Ray instance is private, or it is not started."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import ray
from kinoseek.core.errors import EngineError
from kinoseek.pipeline.ray_setup import connect, private_ray

ray.init = lambda *args, **options: print("started on", ray._private.services.resolve_ip_for_localhost("127.0.0.1"))
ray._private.services.node_ip_address_from_perspective = lambda *args: "the network"
{change}
try:
    connect(None)
except EngineError as error:
    print(error)
"""


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("", "started on 127.0.0.1"),
        ("del ray._private.node.Node.start_api_server", "cannot be kept private"),
        ("del ray._private.ray_constants.ENABLE_RAY_CLUSTER", "cannot be kept private"),
    ],
)
def test_ray_that_was_imported_before_or_has_renamed_a_switch(change, expected):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    environment["RAY_USAGE_STATS_ENABLED"] = "0"
    script = SCRIPT.format(change=change)

    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)

    assert expected in done.stdout
    assert ("started on" in done.stdout) == (not change)
