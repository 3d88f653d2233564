"""Tells which tests, builds and lints a command line ran, and whether they passed. Where unsure, it says None."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from projections.views.shell import Call, calls

KINDS = ("test", "build", "lint")
_FORMAT = "format"
_LONGEST_LINE = 20_000
_MOST_WRAPPERS = 8
_STOPPED = (124, 130, 137, 143)  # by a time limit or a signal, which says nothing of the code
_REFUSED = r"(?i)the user (?:doesn't want|rejected)|permission (?:to use|for this)"


def _names(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


def _table(names: dict[str, str]) -> dict[str, tuple[str, ...]]:
    return {name: tuple(kinds.split()) for kinds, listed in names.items() for name in listed.split()}


_TOOLS = _table(
    {
        "test": "pytest py.test unittest doctest nose2 behave jest vitest mocha ava tap karma jasmine rspec cucumber "
        "phpunit pest paratest ctest gotestsum ginkgo bats prove busted invoke-pester",
        "build": "gcc g++ cc c++ clang clang++ rustc javac kotlinc swiftc ghc msbuild webpack rollup esbuild tsup "
        "py_compile compileall build sphinx-build pdflatex latexmk",
        "lint": "ruff flake8 pylint pycodestyle eslint oxlint stylelint biome golangci-lint staticcheck golint rubocop "
        "standardrb shellcheck hadolint yamllint markdownlint actionlint swiftlint ktlint detekt phpstan psalm phpcs "
        "clang-tidy cppcheck luacheck tflint lint-imports pre-commit prek",
        "build lint": "tsc tsgo vue-tsc svelte-check mypy pyright basedpyright ty pyrefly",
        _FORMAT: "black isort yapf autopep8 prettier gofmt gofumpt goimports rustfmt clang-format shfmt stylua dprint",
    }
)
_TARGETS = _table(
    {
        "test": "test tests spec specs e2e unit integration nextest coverage cov pytest jest vitest rspec smoke",
        "build": "build compile assemble package dist bundle",
        "lint": "lint lints clippy vet eslint ruff analyze credo checkstyle ktlint detekt",
        "build lint": "typecheck types type tsc mypy",
        "test build lint": "check checks ci verify validate all qa precommit preflight presubmit",
        _FORMAT: "fmt format prettier tidy spotless",
    }
)
"""The words in the name of a script or a sub-command."""
_HAS_TARGETS = _names(
    "npm pnpm yarn bun deno make gmake just task mise rake turbo nx lerna go cargo dotnet mvn mvnw gradle gradlew sbt "
    "swift xcodebuild mix rebar3 stack cabal dune zig bazel bazelisk buck2 cmake meson ninja flutter dart composer "
    "rails artisan manage playwright cypress ng next vite astro nuxt tox nox hatch pdm poe pixi uv poetry invoke lein "
    "forge docker mkdocs terraform nix node tsx"
)
_ONE_TARGET = _names("go cargo dotnet swift zig flutter dart docker uv poetry terraform playwright")
_NO_TARGET = _names("install i add remove uninstall update view info ls list why init new create tasks help")
_PREFIXES = _names(
    "env time timeout gtimeout nice nohup sudo exec stdbuf xvfb-run caffeinate do then else if while ! { npx pnpx bunx "
    "uvx cross-env dotenv c8 nyc xargs"
)
_RUNNERS = _names("uv poetry pipenv pdm hatch pixi rye conda mamba micromamba pipx coverage")
_INTERPRETERS = _names("python py pypy sh bash zsh dash pwsh powershell cmd node tsx ts-node ruby php perl")
_TAKES_VALUE = _names(
    "-C -f -j -p -w -u -n -F -X -W --with --python --project --directory --extra --group --package --prefix --filter "
    "--dir --cwd --workspace --manifest-path --from --import --require --loader -ExecutionPolicy"
)
_RUNS_NOTHING = _names("--version --help -h --collect-only --co --list --listTests -list --dry-run --init --showConfig")
_CANNOT_FAIL = _names("cd pushd popd export set unset source . echo printf true pwd set-location")
_EDITS_NOTHING = _CANNOT_FAIL - {"echo", "printf"} | {"git", "head", "tail", "grep", "wc", "ls"}
_SHOWS_CI = (("pr", "checks"), ("run", "watch"), ("run", "view"), ("run", "list"))
_SELECTS = (
    r"-k|-t|-run\b|--(?:grep|filter|tests?|lf|testNamePattern)\b|-Dtest|.*(?:::|\.(?:py|[cm]?[jt]sx?|rb|exs|php)$)"
)

_LANGUAGES = _table(
    {
        "python": "pytest py.test unittest nose2 behave tox nox manage ruff flake8 pylint mypy pyright",
        "javascript": "npm pnpm yarn bun deno node jest vitest mocha ava karma jasmine playwright cypress eslint tsc",
        "go": "go gotestsum ginkgo golangci-lint staticcheck",
        "rust": "cargo",
        "java": "mvn mvnw gradle gradlew sbt",
        "dotnet": "dotnet",
        "ruby": "rspec rails rubocop",
        "php": "phpunit pest artisan phpstan",
    }
)
_WRONG_COMMAND = r"(?i)missing script|not found|no test specified|ENOENT|no tests (?:ran|found)|could not find|go\.mod"

_FAILED = {
    "test": r"(?m)^\W*(?:FAIL(?:ED|URES)?\b|not ok \d|Failed!)|test result: FAILED|^(?:#|ℹ) fail [1-9]|"
    r"(?<![\w.])[1-9]\d* (?:tests? )?(?:failed|failing|failures?|fail)\b|\b[1-9]\d* errors? in \d|"
    r"(?:Failures|Failed): +[1-9]|\*\* TEST FAILED",
    "build": r"(?m)BUILD FAIL|Build (?:FAILED|failed)|Failed to compile|could not compile|error TS\d|\[build failed\]|"
    r"^error\[E\d|^\S+:\d+:\d+: (?:fatal )?error:",
    "lint": r"(?m)^Found [1-9]\d* errors?(?: in |\.$)|problems? \([1-9]\d* errors?|^[1-9]\d* issues?:|error TS\d|"
    r"\b[1-9]\d* offenses? detected(?!,)|could not compile",
}
_PASSED = {
    "test": r"(?m)^ok\s+\S+\s+(?:\(cached\)|\d)|^(?:OK|PASS)\b|test result: ok|"
    r"\b[1-9]\d* (?:tests? )?(?:passed|passing|pass)\b|"
    r"\b0 failures|^(?:#|ℹ) fail 0|Passed!|All tests passed|Failures: 0, Errors: 0|\*\* TEST SUCCEEDED",
    "build": r"BUILD SUCCE|Build (?:succeeded|complete)|Compiled successfully|\bbuilt in \d|Finished .* target|"
    r"Successfully built|Success: no issues",
    "lint": r"(?m)All checks passed|Success: no issues|^0 issues|no offenses|\b0 errors|No ESLint warnings",
}


class Check(NamedTuple):
    kind: str
    passed: bool | None
    is_partial: bool = False  # it picked out some of the tests
    language: str = ""  # of the code that it checked, where the program shows that


class _Program(NamedTuple):
    name: str
    kinds: tuple[str, ...]
    words: list[str]
    then: str


def checks_in(line: str, status: int | None, output: str) -> list[Check]:
    """Return one check for each kind that the command line ran. `status` is the exit status of the whole line."""
    if status is None and re.match(_REFUSED, output):
        return []
    programs = _programs(line)
    found = []
    for kind in KINDS:
        if places := [place for place, program in enumerate(programs) if kind in program.kinds]:
            passed = _by_status(programs, places, status)
            if passed is None and status not in _STOPPED:
                passed = by_output(kind, output, len(places))
            if passed is False and "git stash" in line:
                passed = None  # a run on the code as it was before
            is_partial = kind == "test" and all(_is_partial(programs[place]) for place in places)
            languages = {one for place in places for one in _LANGUAGES.get(programs[place].name, ("",))}
            # A guess at the wrong tool fails too, and the right one then takes its place.
            is_guess = passed is False and by_output(kind, output) is None and re.search(_WRONG_COMMAND, output)
            found.append(Check(kind, passed, is_partial, "" if is_guess or len(languages) > 1 else languages.pop()))
    if not found and any(program.name == "script" for program in programs):
        # A script of any name is known by the summary of the test runner inside it.
        passed = by_output("test", output)
        return [] if passed is None else [Check("test", passed or None, is_partial=True)]
    return found


def only_tidies(line: str) -> bool:
    """Whether files that change while this line runs were changed by a formatter, a check or a commit's hooks."""
    programs = _programs(line)
    tidying = [one for one in programs if one.kinds or one.words[:2] in (["git", "commit"], ["git", "stash"])]
    return bool(tidying) and all(one in tidying or one.name in _EDITS_NOTHING for one in programs)


@lru_cache(64)  # an agent runs the same few commands again and again
def _programs(line: str, depth: int = 0) -> list[_Program]:
    return [program for call in calls(line[:_LONGEST_LINE]) for program in _unwrap(call, depth)]


def _unwrap(call: Call, depth: int) -> Iterator[_Program]:
    """Yield what a call runs, without the programs that only start another."""
    words = call.words
    for _ in range(depth, _MOST_WRAPPERS):
        while words and re.match(r"[A-Za-z_$][\w:]*=", words[0]):
            words = words[1:]
        if not words:
            return
        name, rest = _name(words[0]), words[1:]
        plain = _after_options(rest)
        if name in _PREFIXES:
            words = plain[1:] if "timeout" in name else plain
        elif name in _INTERPRETERS and (flag := next((w for w in rest[:4] if _takes_script(name, w)), None)):
            inner = _programs(" ".join(rest[rest.index(flag) + 1 :]), depth + 1)
            yield from [*inner[:-1], *(last._replace(then=last.then or call.then) for last in inner[-1:])]
            return
        elif name == "handoff" and "--run" in rest[:-1]:
            yield from (one._replace(then="|") for one in _programs(rest[rest.index("--run") + 1], depth + 1))
            return
        elif name in ("python", "py", "pypy", "coverage") and "-m" in rest[:4]:
            words = rest[rest.index("-m") + 1 :]
        elif plain[:1] in (["exec"], ["x"], ["dlx"], ["tool"]) or (plain[:1] == ["run"] and name in _RUNNERS):
            if name not in _HAS_TARGETS and name not in _RUNNERS and name != "bundle":
                break
            words = rest[rest.index("--") + 1 :] if name == "mise" and "--" in rest else _after_options(plain[1:])
            if name == "docker" or (words and words[0] in _TARGETS and words[0] not in _TOOLS):
                words = words[1:] if name == "docker" else ["task", *words]
        elif name == "docker" and {"run", "exec"} & set(plain[:2]):
            known = (place for place, word in enumerate(rest) if word in _TOOLS or word in _HAS_TARGETS)
            words = rest[next(known, len(rest)) :]
        elif name in ("pnpm", "yarn", "bun") and plain and plain[0] in _TOOLS and plain[0] != "build":
            words = plain
        else:
            break
    if words:
        name, kinds = _classify(words)
        yield _Program(name, () if _RUNS_NOTHING.intersection(words) else kinds, words, call.then)


def _takes_script(interpreter: str, flag: str) -> bool:
    is_shell = interpreter.endswith(("sh", "shell", "cmd"))
    return is_shell and re.fullmatch(r"-[a-z]?c|-command|/c", flag.lower()) is not None


@lru_cache(256)
def _name(word: str) -> str:
    name = word.replace("\\", "/").rpartition("/")[2].lower()
    return re.sub(r"\.(?:exe|cmd|bat)$|(?<=^python)[\d.]+$|(?<=.)@.*|(?<=^manage)\.py", "", name)


def _after_options(words: list[str]) -> list[str]:
    place = 0
    while place < len(words) and words[place].startswith(("-", "+")):
        place += 2 if words[place] in _TAKES_VALUE else 1
    return words[place:]


def _classify(words: list[str]) -> tuple[str, tuple[str, ...]]:
    name, rest = _name(words[0]), words[1:]
    plain = _after_options(rest)
    if name in _TOOLS:
        return name, _of_tool(name, rest)
    if name == "gh":  # CI's results, which say nothing of how the code stands here
        return name, KINDS if tuple(plain[:2]) in _SHOWS_CI else ()
    if name in _INTERPRETERS:
        if "--test" in rest or "--check" in rest:
            return name, ("test",) if "--test" in rest else ("build",)
        if plain and not {"-c", "-e"} & set(rest[:2]):
            return _classify(plain) if _name(plain[0]) in ("manage", "artisan") else ("script", _of_script(plain))
        return "script", ()
    if name in _HAS_TARGETS:
        kinds = _of_targets(name, rest)
        return name if kinds or name == "docker" else "script", kinds
    is_path = "/" in words[0] or "\\" in words[0] or name.endswith((".sh", ".ps1"))
    return ("script", _of_script(words)) if is_path and not words[0].startswith(("/bin", "/usr/bin")) else (name, ())


def _of_tool(name: str, rest: list[str]) -> tuple[str, ...]:
    if _TOOLS[name] == (_FORMAT,) or rest[:1] in (["format"], ["fmt"]):
        only_looks = {"--check", "-l", "--diff", "--check-only"} & set(rest) and "-w" not in rest
        return ("style",) if only_looks else (_FORMAT,)
    is_upkeep = rest and rest[0] in ("install", "version", "cache", "autoupdate", "linters", "help")
    return () if is_upkeep else _TOOLS[name]


def _of_targets(name: str, rest: list[str]) -> tuple[str, ...]:
    targets: list[str] = []
    words = rest[: rest.index("--")] if "--" in rest else rest
    while words := _after_options(words):
        targets += [] if "=" in words[0] else words[:1]
        words = words[1:]
    first = targets[0] if targets else ""
    if name in ("mvn", "mvnw", "gradle", "gradlew") and {"install", "package", "verify", "build"} & set(targets):
        return ("build",) if "-x" in rest or any("skip" in word.lower() for word in rest) else ("test", "build")
    only_compiles_tests = first == "test" and name in ("go", "cargo") and {"-c", "--no-run"} & set(rest)
    if only_compiles_tests or (name, first) == ("cargo", "check") or "--build" in rest[:1]:
        return ("build",)
    if (name, first) in (("npm", "t"), ("cypress", "run")) or (name == "tox" and not first):
        return ("test",)
    if first in _NO_TARGET or (first == "ci" and name == "npm"):
        return ()
    if not first:
        return {"make": ("build",), "ninja": ("build",), "xcodebuild": ("build",), "nox": ("test",)}.get(name, ())
    return tuple({kind: 0 for target in targets[: 1 if name in _ONE_TARGET else 4] for kind in _of_name(target)})


def _of_script(words: list[str]) -> tuple[str, ...]:
    return _of_name(_name(words[0])) or (_of_name(words[1]) if words[1:] and words[1].isalpha() else ())


def _of_name(name: str) -> tuple[str, ...]:
    """What the name of a script says it does: `test:unit`, `run_tests.sh`, `testDebug`."""
    parts = [part.lower() for part in re.findall("[A-Z]?[a-z0-9]+", name)]
    if "/" in name or {"install", "setup", "clean", "gen", "generate", "update", "create"}.intersection(parts):
        return ()
    named = [_TARGETS[part] for part in parts if part in _TARGETS]
    if specific := [kinds for kinds in named if kinds != KINDS]:
        return specific[0]
    return KINDS if named and len(set(parts) - {"run", "sh", "py", "ps1", "js", "all", "local"}) <= 1 else ()


def _is_partial(program: _Program) -> bool:
    if program.words[1:2] == ["test"] and program.name == "go" and "./..." not in program.words:
        return True
    is_one_file = program.name == "script" and not re.search("run|all|tests", " ".join(program.words[:2]))
    return is_one_file or any(re.match(_SELECTS, word) for word in program.words[1:])


def _by_status(programs: list[_Program], places: list[int], status: int | None) -> bool | None:
    """What the line's exit status proves of the programs at `places`. A pipe, `;` or `||` after them hides it."""
    options = " ".join(word for program in programs if program.name == "set" for word in program.words)
    passes_on = {"", "&&", "|" * ("pipefail" in options), ";" * bool(re.search(r" -\w*e", options))}
    last = programs[places[-1]]
    if status is None or status in _STOPPED or last.name == "gh":
        return None
    if any(program.then not in passes_on for program in programs[places[-1] :]):
        return None
    start = places[-1]
    while start and programs[start - 1].then in passes_on:
        start -= 1
    if status == 0:
        return True if start <= places[0] and not (start and programs[start - 1].then == "||") else None
    others = (program for place, program in enumerate(programs[start:], start) if place not in places)
    is_only_suspect = all(program.name in _CANNOT_FAIL or program.name in ("tee", "tail") for program in others)
    return False if is_only_suspect and last.kinds != KINDS else None


def by_output(kind: str, output: str, runs: int = 1) -> bool | None:
    """What the summary in the output of `runs` commands says."""
    output = re.sub(r"\x1b\[[0-9;]*m", "", output)
    if re.search(_FAILED[kind], output):
        return None if runs > 1 and re.search(_PASSED[kind], output) else False
    return True if re.search(_PASSED[kind], output) else None
