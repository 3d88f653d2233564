"""A scratch project and home folder, and an environment that takes nothing from the caller's."""

import json
import os
import shutil
import signal
import subprocess
import sysconfig
from pathlib import Path

from tests.system.hosts.endpoint import Script, serving

TIME_LIMIT = 150


class Project:
    def __init__(self, folder, host, program):
        self.folder, self.host, self.program = folder, host, program
        self.root, self.home, temporary = folder / "bakery", folder / "home", folder / "tmp"
        for path in (self.root, self.home, temporary):
            path.mkdir(parents=True)
        tools = [Path(shutil.which(name)).parent for name in ("node", "git")]
        self.environment = {
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "PATH": os.pathsep.join(map(str, [sysconfig.get_path("scripts"), *tools, "/usr/bin", "/bin"])),
            "SHELL": "/bin/bash",
            "TMPDIR": str(temporary),
        }

    def run(self, *command):
        done = subprocess.run(
            command, cwd=self.root, env=self.environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"{' '.join(command)} exited {done.returncode}: {done.stdout}{done.stderr}")
        return done.stdout

    def succeeds(self, *command):
        try:
            self.run(*command)
        except RuntimeError:
            return False
        return True

    def events(self, kind):
        return json.loads(self.run("handoff", "log", "--type", kind, "--json"))

    def session(self, label, steps, killed=False, **variables):
        """Runs the host once against the steps. Gives what the model was sent, and the host's id for the session."""
        script = Script(steps)
        output, errors = self.folder / f"{label}.stdout", self.folder / f"{label}.stderr"
        with serving(self.host, script) as url, output.open("w") as stdout, errors.open("w") as stderr:
            process = subprocess.Popen(
                [self.program, *self.host.arguments("Carry on with the work.")],
                cwd=self.root,
                env=self.environment | self.host.configure(self.home, self.root, url) | variables,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
            if killed:
                script.when_done = lambda: os.killpg(process.pid, signal.SIGKILL)
            try:
                process.wait(TIME_LIMIT)
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
                requests = {"turns": script.turns, "others": script.others}
                (self.folder / f"{label}.requests.json").write_text(json.dumps(requests, indent=1))
        if process.returncode != (-signal.SIGKILL if killed else 0) or not script.turns:
            raise RuntimeError(f"The host exited {process.returncode} after {len(script.turns)} turns: see {errors}")
        return script, None if killed else self.host.session_id(output.read_text())
