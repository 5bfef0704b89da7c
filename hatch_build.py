"""Compile the kernels into the wheel."""

import os
import subprocess
import sys
import sysconfig
import tempfile
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileKernels(BuildHookInterface):
    """An editable install is left to compile on first use, since its sources change."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Make the objects in a temporary folder, and tag the wheel for this platform."""
        self._objects = tempfile.TemporaryDirectory()
        if version == "editable":
            return
        # Whoever builds may have Numba set up for debugging. What ships must not be.
        clean = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        command = [sys.executable, "-B", "-m", "fastroc.jit.build", self._objects.name]
        subprocess.run(command, cwd=self.root, env=clean, check=True)
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data["force_include"][self._objects.name] = "fastroc/kernels/objects"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        """Remove the temporary folder."""
        self._objects.cleanup()
