import subprocess
import sys

import pytest

from handoff_ledger.evidence import pipelines
from handoff_ledger.evidence.commands import run_command

posix = pytest.mark.skipif(sys.platform == "win32", reason="These commands are for sh")
LONG = f"{sys.executable} -S -c 'for n in range(50000): print(n)"

FAILING = {
    "false | tail": 1,
    "exit 3|cat|cat": 3,
    "true | (exit 4) | cat": 4,
    "true | (exit 5)": 5,
    "yes | (exit 6)": 6,
    "false | yes | head -1": 1,
    "cd . && false 2>&1 | tail -1; echo done": 1,
    "(cd . && false) | tail": 1,
    "(false | tail)": 1,
    "{ echo a; false; } | tail": 1,
    "for x in a b; do false | cat; done": 1,
    "for x in a b; do false; done | cat": 1,
    "if true; then false | cat; fi": 1,
    "f() { false | cat; }; f": 1,
    "false |\n  cat # it's hidden": 1,
    "set -e; false | cat": 1,
    "sh <<'END' | cat\necho 'a | b'\nexit 7\nEND": 7,
    "no-such-program | cat": 127,
    "! (echo FAILED; exit 1) | grep FAILED": 1,
    f"{LONG}\nraise SystemExit(2)' | head -1": 2,
}
PASSING = [
    "yes | head -1",
    "yes | cat | head -2 | wc -l && echo next",
    'echo \'false | x\' "a | $(echo "it\'s | ")" \\| `echo b | cat` $((1 | 2)) ${x:-a|b} | cat',
    "false || echo a | cat",
    "! grep x /dev/null | grep y",
    "if false | cat; then echo a; fi",
    "printf 'a\\nb\\n' | while read x; do echo $x | cat; done",
    "case a in a|b) echo one;; (c|d) echo two;; esac | cat",
    "cat <<END | cat\nfalse | cat\nit's\nEND\necho after | cat",
    "echo a >| /dev/null; echo done fi | cat",
    "X=1 env | grep ^X=",
]


@posix
@pytest.mark.parametrize("command", FAILING)
def test_a_failure_inside_a_pipeline_fails_the_command(tmp_path, command):
    run = run_command(command, tmp_path, 20)
    assert (run["command"], run["exit"]) == (command, FAILING[command])


@posix
@pytest.mark.parametrize("command", PASSING)
def test_a_pipeline_that_passes_prints_what_the_shell_would(tmp_path, command):
    plain = subprocess.run(command, shell=True, capture_output=True, text=True, check=True)
    run = run_command(command, tmp_path, 20)
    assert (run["exit"], run.get("output", "")) == (0, plain.stdout.strip())


@posix
@pytest.mark.parametrize("writer", [f"{LONG}'", f"{sys.executable} -S -c 'while 1: print(\"y\" * 9999)'"])
def test_a_writer_that_takes_a_closed_pipe_for_an_error_has_not_failed(tmp_path, writer):
    assert run_command(f"{writer} | head -1", tmp_path, 20)["exit"] == 0


def test_cmd_is_made_to_report_each_command_before_a_pipe():
    watched = pipelines.watched_in_cmd('cd a && pytest -k "x|y" 2>&1 | more || echo ^|', "R")
    assert watched == 'cd a &&( pytest -k "x|y" 2>&1  || >>"R" echo 7 1)| more || echo ^|'
