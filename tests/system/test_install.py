"""The product as users get it: installed into a new environment, away from this checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from tests.conftest import PACKAGES, ROOT

OFFLINE = ("--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir", "--disable-pip-version-check")
# Like uv, pip is to compile only the modules that a command imports.
INSTALLERS = {"uv": ["uv", "tool", "install"], "pipx": ["pipx", "install", "--backend=pip", "--pip-args=--no-compile"]}


def run(*command, cwd, exits=0, **variables):
    # Fixtures of a wider scope run before the one that clears the environment.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("GIT_", "PYTHONPATH"))}
    done = subprocess.run(
        command, cwd=cwd, env={**inherited, **variables}, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == exits, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, ROOT, cwd=folder)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def from_wheel(wheel, tmp_path_factory):
    """Gives the new environment's bin folder. It borrows the dependencies that the tests run with, to stay quick."""
    folder = tmp_path_factory.mktemp("from-wheel")
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    (site / "borrowed.pth").write_text(f"{sysconfig.get_path('purelib')}\n{sysconfig.get_path('platlib')}\n")
    python = folder / "bin/python"
    run(python, "-m", "pip", "install", "--ignore-installed", *OFFLINE, wheel, cwd=folder)
    for package in PACKAGES:
        assert run(python, "-c", f"import {package}; print({package}.__file__)", cwd=folder).startswith(str(site))
    return python.parent


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A repository of the working tree's files, so that what is not yet committed is tested too."""
    folder = tmp_path_factory.mktemp("repository")
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "All", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def caches(tmp_path_factory):
    """Shared by the installs, so that each dependency is downloaded once by each installer."""
    return {name: str(tmp_path_factory.mktemp("cache")) for name in ("PIP_CACHE_DIR", "UV_CACHE_DIR")}


@pytest.fixture
def crowded(root):
    """A project whose own modules have the names of our packages."""
    for name in ("cli", "ledger", "projections"):
        (root / f"{name}.py").write_text(f"raise SystemExit('the {name}.py of the user was imported')\n")
    return root


@pytest.mark.parametrize(("installer", "source"), [("uv", "path"), ("uv", "git"), ("pipx", "git")])
def test_an_installed_command_does_the_main_job(installer, source, repository, caches, crowded, tmp_path):
    """The installer resolves and downloads the dependencies, as it does for a user."""
    requirement = repository if source == "path" else f"git+{repository.as_uri()}"
    folders = dict.fromkeys(("UV_TOOL_DIR", "PIPX_HOME"), str(tmp_path / "tools"))
    folders |= dict.fromkeys(("UV_TOOL_BIN_DIR", "PIPX_BIN_DIR"), str(tmp_path / "bin"))
    install = [sys.executable, "-m", *INSTALLERS[installer], "--python", sys.executable, requirement]
    run(*install, cwd=tmp_path, **folders, **caches)
    command = tmp_path / "bin/handoff"

    def handoff(*arguments, exits=0):
        return run(command, *arguments, cwd=crowded, exits=exits).strip()

    handshake = crowded / "HANDSHAKE.md"
    handoff("init")
    claim = handoff("--as=claude", "claim", "The cache is per process")
    undisputed = handshake.read_bytes()
    seam = handoff("--as=claude", "seam", "--to=codex", "--goal=Fix it", "--stopped=Halfway", "--next=Fix warmup.py")
    handoff("--as=codex", "ack", seam, "--understood=Half is left", "--first-action=Write a test")
    handoff("--as=codex", "contradict", claim, "All workers share one Redis")
    handoff("--as=codex", "rollup")
    handshake.write_text("All is well\n")
    assert f"claude's claim {claim}" in handoff("verify", exits=4)
    handoff("render")
    handoff("verify")
    assert b"All workers share one Redis" in handshake.read_bytes()
    handoff("replay", "--at", claim, "--out", "then")
    assert (crowded / "then/HANDSHAKE.md").read_bytes() == undisputed


@pytest.mark.parametrize("variables", [{}, {"PYTHONPATH": "."}], ids=["plain", "PYTHONPATH"])
@pytest.mark.parametrize("launcher", [["handoff"], ["python", "-m", "handoff_ledger"]], ids=["script", "module"])
def test_a_users_modules_do_not_shadow_the_command(launcher, variables, from_wheel, crowded):
    command = [from_wheel / launcher[0], *launcher[1:]]
    run(*command, "init", cwd=crowded, **variables)
    run(*command, "claim", "The cache is per process", "--as=claude", cwd=crowded, **variables)
    assert b"The cache is per process" in (crowded / "HANDSHAKE.md").read_bytes()


@pytest.mark.parametrize("name", ["ledger", "projections"])
def test_the_api_names_the_module_that_shadows_it(name, from_wheel, root):
    (root / f"{name}.py").write_text("")
    printed = run(from_wheel / "python", "-c", "from handoff_ledger import Workspace", cwd=root, exits=1)
    assert f"{name}.py shadows the package `{name}`" in printed


def test_the_wheel_holds_the_four_packages_each_marked_as_typed(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if ".dist-info/" not in name]
    assert {name.split("/")[0] for name in names} == set(PACKAGES)
    assert {f"{package}/py.typed" for package in PACKAGES} <= set(names)
    assert {"handoff_ledger/importers/parse/vocabulary.toml", "cli/connect/opencode.js"} <= set(names)
