import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

WINDOWS = sys.platform == "win32"
_POWERSHELL = ["-NoProfile", "-NonInteractive", "-Command"]
_FLAGS = {"pwsh": _POWERSHELL, "powershell": _POWERSHELL, "cmd": ["/d", "/s", "/c"]}
# On Windows, bash.exe may be the launcher of WSL. Git Bash is found as sh.
_NAMES = ("cmd", "powershell", "pwsh", "sh") if WINDOWS else ("sh", "bash", "zsh", "pwsh")
PRESENT = {name: path for name in _NAMES if (path := shutil.which(name))}
if "powershell" in PRESENT and not Path(PRESENT["powershell"]).with_name("Modules").is_dir():
    del PRESENT["powershell"]  # wine has only a stub by that name


class Shell:
    def __init__(self, name, folder):
        self.name, self.folder = name, folder
        self.is_powershell = name in ("pwsh", "powershell")

    def run(self, line, stdin="", programs=None):
        """Runs a line as a host would. PATH is the folder `programs`, or else begins with that of `handoff`."""
        beside_python = Path(sys.executable).parent
        path = programs or os.pathsep.join(map(str, [beside_python, beside_python / "Scripts", os.environ["PATH"]]))
        if self.is_powershell:  # its own launcher may be a script that needs the usual PATH
            line, path = f"$env:PATH = '{path}'; {line}", os.environ["PATH"]
        start = [PRESENT[self.name], *_FLAGS.get(self.name, ["-c"])]
        return subprocess.run(
            f'{subprocess.list2cmdline(start)} "{line}"' if self.name == "cmd" else [*start, line],
            input=stdin.encode(),
            capture_output=True,
            cwd=self.folder,
            env={**os.environ, "PATH": str(path), "POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"},
            timeout=120,
        )


@pytest.fixture(params=[pytest.param(name, marks=[pytest.mark.slow] * (name not in ("sh", "cmd"))) for name in PRESENT])
def shell(request, root):
    """Each shell that this machine has."""
    return Shell(request.param, root)
