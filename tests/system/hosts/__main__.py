"""Runs the real agent hosts against a scripted model, and says what held. See docs/internals/testing.md."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.system.hosts import claude, codex, copilot, gemini, limits, opencode, scenario
from tests.system.hosts.project import Project

HOSTS = {"claude": claude, "codex": codex, "gemini": gemini, "copilot": copilot, "opencode": opencode}
LOOPBACK_ONLY = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.system.hosts", description=__doc__)
    parser.add_argument("hosts", nargs="*", metavar="HOST[@VERSION]", help=f"of {', '.join(HOSTS)}; else all")
    parser.add_argument("--folder", type=Path, help="the scratch folder; name it again to spare the downloads")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    wanted = {name: version for name, _, version in (host.partition("@") for host in options.hosts or HOSTS)}
    if unknown := wanted.keys() - HOSTS.keys():
        parser.error(f"no host is called {min(unknown)}: choose from {', '.join(HOSTS)}")
    folder = (options.folder or Path(tempfile.mkdtemp(prefix="handoff-hosts-"))).resolve()
    if options.inside:
        print(json.dumps(check(*wanted, folder)))
        return 0

    isolated = can_isolate()
    network = "a namespace with loopback only" if isolated else "NOT isolated; only their settings keep hosts local"
    print(f"Network: {network}\nScratch folder: {folder}", flush=True)
    columns, problems = {}, []
    for name, version in wanted.items():
        print(f"Installing and running {name}", flush=True)
        try:
            installed = install(name, version or "latest", folder)
            other, _ = limits.successor(name)
            install(other, wanted.get(other) or "latest", folder)
            inside = [sys.executable, "-m", "tests.system.hosts", name, "--folder", str(folder), "--inside"]
            checks, errors = json.loads(_output([*LOOPBACK_ONLY, *inside] if isolated else inside))
        except (OSError, RuntimeError) as error:
            problems.append(f"{name} was not run: {error}")
            continue
        columns[f"{name} {installed}"] = checks
        problems += errors
    passed = not problems and all(held for checks in columns.values() for held in checks.values())
    print("", "Every check held." if passed else "Not every check held.", "", table(columns), *problems, sep="\n")
    return 0 if passed else 1


def can_isolate():
    try:
        _output([*LOOPBACK_ONLY, "true"])
    except (OSError, RuntimeError):
        return False
    return True


def install(name, version, folder):
    package, prefix = HOSTS[name].PACKAGE, folder / "npm" / name
    prefix.mkdir(parents=True, exist_ok=True)
    _output(["npm", "install", "--prefix", str(prefix), "--no-audit", "--no-fund", f"{package}@{version}"])
    return json.loads((prefix / "node_modules" / package / "package.json").read_text())["version"]


def check(name, folder):
    program = folder / "npm" / name / "node_modules/.bin" / name
    project = Project(Path(tempfile.mkdtemp(prefix=f"{name}-", dir=folder)), HOSTS[name], program)
    scenario.prepare(project, name)
    checks, errors = {}, []
    for session in scenario.SESSIONS:
        try:
            checks.update(session(project, name))
        except (RuntimeError, subprocess.TimeoutExpired) as error:
            errors.append(f"{name}, in {session.__name__}: {error}")
    return checks, errors


def table(columns):
    words = {True: "yes", False: "NO", None: "-"}
    labels = dict.fromkeys(label for checks in columns.values() for label in checks)
    rows = [["Check", *columns], *([label, *(words[c.get(label)] for c in columns.values())] for label in labels)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _output(command):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.strip()[-1500:])
    return done.stdout


sys.exit(main())
