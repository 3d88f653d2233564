"""A scratch project and home folder, and an environment that takes nothing from the caller's."""

import json
import os
import shutil
import signal
import subprocess
import sysconfig
from contextlib import nullcontext, suppress
from pathlib import Path

from tests.system.hosts.endpoint import Script, serving
from tests.system.hosts.terminal import terminal

TIME_LIMIT = 150
PROMPT = "Carry on with the work."
_SETTLING_SECONDS = 15  # Longer than a stop hook may take.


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

    def session(
        self, label, steps, killed=False, attended=False, while_stopped=None, prompt=PROMPT, arguments=None, **variables
    ):
        """Runs the host once against the steps. Gives what the model was sent, and the host's id for the session.

        With `attended` it runs in a terminal. With that or `while_stopped`, it is killed if it is still there a while
        after its last step. `while_stopped` is called before that.
        """
        script = Script(steps)
        output, errors = self.folder / f"{label}.stdout", self.folder / f"{label}.stderr"
        may_stay = attended or while_stopped
        with serving(self.host, script) as url, output.open("w") as stdout, errors.open("w") as stderr:
            environment = self.environment | self.host.configure(self.home, self.root, url) | variables
            if attended:
                arguments = self.host.attended_arguments(self.home, self.root, prompt)
                streams = terminal(stdout, getattr(self.host, "TYPING", {}))
                environment["TERM"] = "xterm-256color"
            else:
                arguments = (arguments or self.host.arguments)(prompt)
                files = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
                streams = nullcontext(files | {"start_new_session": True})
            with streams as options:
                process = subprocess.Popen([self.program, *arguments], cwd=self.root, env=environment, **options)
                if killed:
                    script.when_done = lambda: os.killpg(process.pid, signal.SIGKILL)
                try:
                    if may_stay and script.done.wait(TIME_LIMIT):
                        with suppress(subprocess.TimeoutExpired):
                            process.wait(_SETTLING_SECONDS)
                        if attended and process.poll() is not None:
                            raise RuntimeError(f"The host closed its window by itself: see {output}")
                        if while_stopped:
                            while_stopped()
                    else:
                        process.wait(0 if may_stay else TIME_LIMIT)
                finally:
                    if process.poll() is None:
                        os.killpg(process.pid, signal.SIGKILL)
                        process.wait()
                    requests = {"turns": script.turns, "others": script.others}
                    (self.folder / f"{label}.requests.json").write_text(json.dumps(requests, indent=1))
        if not (may_stay or process.returncode == (-signal.SIGKILL if killed else 0)) or not script.turns:
            raise RuntimeError(f"The host exited {process.returncode} after {len(script.turns)} turns: see {errors}")
        return script, None if killed or may_stay else self.host.session_id(output.read_text())
