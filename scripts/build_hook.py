"""Makes `pip install` of a clone or a git URL refuse an unsupported machine, before it downloads anything large."""

import runpy
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class RefuseUnsupportedMachine(BuildHookInterface):
    def initialize(self, version, build_data):
        reason = runpy.run_path(str(Path(self.root, "scripts", "machine.py")))["why_unsupported"]()
        if reason:
            raise SystemExit(reason)
