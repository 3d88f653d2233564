import os
import shutil
import sys

import pytest
import yaml

from cli.connect.precommit import PreCommit
from handoff_ledger.errors import Refused

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="these hooks need modes and links")]

PYTHON = f"#!{sys.executable}\n"
CONFIGS = [
    (".husky/pre-commit", "# mine\nnpm test"),
    (".husky/pre-commit", '#!/usr/bin/env sh\n. "$(dirname -- "$0")/_/husky.sh"\n\nnpm test\n'),
    ("lefthook.yml", "# EXAMPLE\n# pre-commit:\n"),
    ("lefthook.yml", "pre-commit: # why\n    commands:\n        # first\n        lint: {run: x}\n\npre-push: {}\n"),
    (".config/lefthook.yaml", "---\npre-commit:\n  jobs:\n    - run: |\n        x\n"),
    ("lefthook.yml", "pre-commit:\n  commands:\ncolors: false"),
    ("lefthook.toml", '# mine\n[pre-commit.commands.lint]\nrun = "x"\n'),
    (".lefthook.jsonc", '// mine\n{\n\t"colors": false\n}\n'),
    (".pre-commit-config.yaml", "repos:\n# first\n-   repo: meta\n    hooks:\n    -   id: identity\nci: {}\n"),
    (".pre-commit-config.yaml", "repos:  # all\n  - repo: meta\n    hooks: [{id: identity}]"),
    (".pre-commit-config.yaml", "repos: [] # none yet\n"),
]


@pytest.fixture
def check(root, git, operator):
    return lambda: PreCommit(root, operator.layout.local)


@pytest.fixture
def script(write):
    def run(path, text):
        write(path, text).chmod(0o755)

    return run


@pytest.mark.parametrize("windows", [False, True])
def test_a_managers_configuration_gains_lines_and_is_given_back(windows, root, check, write):
    for path, text in CONFIGS:
        data = (("\ufeff" + text.replace("\n", "\r\n")) if windows and "husky" not in path else text).encode()
        file = write(path, data)
        for expected in ([path], []):
            (hook := check()).add()
            assert hook.added == expected and "does not run" in hook.to_do[-1]
            assert "runs the check" not in hook.to_do[0]
        assert file.read_text().count("verify") == 1 and file.read_text().count("#") >= text.count("#")
        assert not (root / ".git/hooks/pre-commit").exists() and check().problem() is None
        check().remove()
        assert file.read_bytes() == data
        shutil.rmtree(file.parent) if "/" in path else file.unlink()


def test_what_the_user_put_beside_our_entry_stays(root, check, write):
    file = write("lefthook.yml", "colors: false\n")
    check().add()
    file.write_text(file.read_text() + "    lint:\n      run: x\n")
    check().remove()
    assert yaml.safe_load(file.read_text()) == {"colors": False, "pre-commit": {"commands": {"lint": {"run": "x"}}}}


@pytest.mark.parametrize(
    "text", ["pre-commit: {commands: {a: {run: x}}}\n", "pre-commit: &a\n  piped: true\npre-push: *a\n", "a: ["]
)
def test_a_configuration_that_cannot_be_edited_safely_is_left_alone(text, check, write):
    file = write("lefthook.yml", text)
    with pytest.raises(ValueError, match=r"verify --staged|not valid YAML"):
        check().add()
    assert file.read_text() == text


def test_the_check_moves_out_of_a_script_that_a_manager_will_rewrite(root, git, check, script, write):
    generated = "#!/bin/sh\ncall_lefthook() { :; }\n"
    script(".git/hooks/pre-commit", generated)
    check().add()
    write("lefthook.yml", "")
    check().add()
    assert (root / ".git/hooks/pre-commit").read_text() == generated and check().problem() is None
    (root / ".git/hooks/pre-commit").unlink()
    assert check().problem()["remedy"] == "lefthook install"


def test_a_check_that_was_overwritten_is_reported_and_one_that_was_removed_is_not(check, script):
    for mend in (PreCommit.add, PreCommit.remove):
        check().add()
        script(".git/hooks/pre-commit", "#!/bin/sh\n")
        assert check().problem()["remedy"].startswith("handoff connect --pre-commit")
        mend(check())
        assert check().problem() is None


@pytest.mark.parametrize("kind", ["python", "link", "two languages"])
def test_a_hook_that_goes_by_its_name_and_its_neighbours_still_works(kind, root, git, check, script):
    python = "import os, sys\nos.execv(sys.argv[0] + '.d/job', ['job'])\n"
    script(".git/hooks/pre-commit.d/job", "#!/bin/sh\necho theirs ran; exit 1\n")
    if kind == "link":
        script(".git/hooks/dispatch", '#!/bin/sh\nexec "$(dirname "$0")/$(basename "$0").d/job"\n')
        os.symlink("dispatch", root / ".git/hooks/pre-commit")
    else:
        first = PYTHON if kind == "python" else f"#!/bin/sh\n'''exec' \"{sys.executable}\" \"$0\"\n' '''\n"
        script(".git/hooks/pre-commit", first + python)
    check().add()
    assert "theirs ran" in git("commit", "--allow-empty", "-m", "Sound", succeeds=False)
    check().remove()
    assert not (root / ".git/hooks.before-handoff").exists()


def test_a_committed_hook_in_another_language_is_not_moved(root, git, check, script):
    git("config", "core.hooksPath", "hooks")
    script("hooks/pre-commit", PYTHON)
    with pytest.raises(Refused) as refusal:
        check().add()
    script("hooks/pre-commit", f"{PYTHON}os.system({refusal.value.remedy.partition(': ')[2]!r})\n")
    (hook := check()).add()
    assert hook.added == [] and os.listdir(root / "hooks") == ["pre-commit"]


@pytest.mark.parametrize("lefthook", [True, False])
def test_a_teammate_who_never_installed_the_hooks_has_lost_nothing(lefthook, root, git, check, write):
    write("lefthook.yml", "") if lefthook else git("config", "core.hooksPath", "hooks")
    check().add()
    git("add", ".")
    git("commit", "--no-verify", "-m", "Check")
    git("clone", root, clone := root.parent / "clone")
    theirs = PreCommit(clone, clone / ".handoff/local")
    assert theirs.is_wanted() and theirs.problem() is None
