"""Join a Ray cluster, or start a private one that listens on loopback, needs a token and contacts nothing."""

import contextlib
import importlib
import logging
import os
import secrets
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import NamedTuple
from unittest import mock

from kinoseek.core.cores import usable_cores
from kinoseek.core.errors import EngineError, MissingExtraError
from kinoseek.core.remote import forbid_metadata_lookups

_QUIET = {"logging_level": logging.ERROR, "log_to_driver": False}


class RayConnection(NamedTuple):
    ray: ModuleType
    is_ours: bool  # to shut down


def connect(address: str | None) -> RayConnection:
    """Use the cluster that this process is in, else the one at `address`, else a private one."""
    imported = sys.modules.get("ray")
    if imported and imported.is_initialized():
        return RayConnection(_import_ray(), is_ours=False)
    try:
        if not address:
            return RayConnection(_start_private(), is_ours=True)
        ray = _import_ray()
        ray.init(address, **_QUIET)
        return RayConnection(ray, is_ours=True)
    except (OSError, RuntimeError, ValueError) as error:
        action = f"reached at {address}" if address else "started"
        raise EngineError(f"Ray cannot be {action}: {error}") from error


@contextlib.contextmanager
def private_ray() -> Iterator[ModuleType]:
    """Gives `ray`, set so that a cluster started within is private.

    Ray has no public switches for this. Where one of its private names has gone, nothing is started.
    """
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this means loopback only
    os.environ["RAY_AUTH_MODE"] = "token"  # other users of this machine must not be able to run code through it
    os.environ["RAY_AUTH_TOKEN"] = os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex()
    ray = _import_ray()
    with contextlib.ExitStack() as patches:
        try:
            # Ray read the variable above when it was imported, which may have been before.
            patches.enter_context(mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
            # Its API server asks three cloud metadata addresses, even with usage reports and the dashboard off.
            patches.enter_context(mock.patch("ray._private.node.Node.start_api_server"))
            authentication = importlib.import_module("ray._private.authentication.authentication_utils")
            needs_token = authentication.is_token_auth_enabled()
        except (AttributeError, ImportError) as error:
            raise EngineError(
                f"Ray {ray.__version__} cannot be kept private, so it was not started ({error}). "
                'Install the version that `pip install ".[ray]"` picks, or give the address of your own cluster.'
            ) from error
        if not needs_token:
            raise EngineError(
                "Ray was set up earlier in this process without a token, so a private instance would be open to every "
                "user of this machine. Set RAY_AUTH_MODE=token before Ray is imported."
            )
        yield ray


def _start_private() -> ModuleType:
    with private_ray() as ray:
        ray.init("local", num_cpus=usable_cores(), include_dashboard=False, _node_ip_address="127.0.0.1", **_QUIET)
    return ray


def _import_ray() -> ModuleType:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    forbid_metadata_lookups()
    try:
        return importlib.import_module("ray")
    except ImportError as error:
        raise MissingExtraError("The Ray engine", "ray") from error
