"""Which command lines are checks, and which sentences say that checks pass."""

import pytest

from projections.views.checks import checks_in, only_tidies
from projections.views.statements import said_in

RUNS = {
    "test": """pytest -q
        cd api && CI=1 timeout 60 uv run --with httpx pytest
        .venv/bin/python3.12 -m unittest discover
        python manage.py test
        python tests/test_cache.py
        npm test
        npm run test:unit -- --watch=false
        pnpm --filter web test
        yarn jest
        npx -y vitest run
        node --test
        bundle exec rspec
        make -C core test
        mise run test:ci
        cargo +nightly test --all
        go test ./...
        ./gradlew :app:testDebugUnitTest
        .\\scripts\\run-tests.ps1
        bash scripts/test.sh
        bash -lc 'cd api && pytest'
        docker compose run --rm web pytest
        (cd api && dotnet test)
        pytest > out.log 2>&1""",
    "build": """make
        go build ./...
        cargo check
        cargo test --no-run
        npm run build
        cmake --build out
        mvn package -DskipTests
        python -m build""",
    "lint": """ruff check .
        npx eslint src
        cargo clippy -- -D warnings
        go vet ./...
        just lint""",
    "": """grep -rn pytest .
        git commit -m "Run pytest && npm test; make test"
        echo 'npm test'
        pip install pytest
        npm install -D jest
        npm ci
        cat tests/test_cache.py
        pytest --version
        pytest --collect-only
        ruff format
        test -f setup.py
        ls # then pytest
        go run ./cmd/test
        which pytest""",
}


@pytest.mark.parametrize("kind", RUNS)
def test_a_check_is_known_by_the_program_that_runs(kind):
    lines = [line.strip() for line in RUNS[kind].split("\n")]
    found = {line: [check[:2] for check in checks_in(line, 1, "")] for line in lines}
    assert found == {line: [(kind, False)] if kind else [] for line in lines}


def test_a_here_document_runs_nothing():
    assert checks_in("cat > ci.sh <<'END'\npytest\nEND\nchmod +x ci.sh", 0, "") == []
    assert checks_in("cat > a.py <<END\nit's\nEND\npytest", 0, "")[0].passed


@pytest.mark.parametrize(
    ("line", "status", "output", "passed"),
    [
        ("pytest && git push", 0, "", True),
        ("pytest && git push", 1, "", None),
        ("pytest && git push", 1, "9 passed in 1s\nrejected", True),
        ("sed -i s/a/b/ x.py; pytest", 1, "", False),
        ("pytest | tail -3", 0, "", None),
        ("pytest | tail -3", 0, "2 failed, 9 passed in 1s", False),
        ("pytest | tail -3", 0, "\x1b[31m2 failed\x1b[0m", False),
        ("pytest | grep FAILED", 1, "", None),
        ("set -o pipefail; pytest | tail", 1, "", False),
        ("pytest || true", 0, "", None),
        ("pytest; echo done", 0, "9 passed, 1 xfailed in 1s", True),
        ("pytest &", 0, "", None),
        ("timeout 5 pytest", 124, "", None),
        ("pytest", None, "", None),
        ("cargo test | tail", 0, "test result: ok. 4 passed; 0 failed", True),
        ("go test ./... | tail", 0, "ok  \ta\t0.1s\nFAIL\tb\t0.2s", False),
        ("git stash && pytest; git stash pop", 0, "1 failed in 1s", None),
        ("make check", 2, "", None),
        ("./go.sh", 0, "Tests: 7 passed, 7 total", True),
    ],
)
def test_the_exit_status_counts_only_where_it_is_the_check_s_own(line, status, output, passed):
    assert checks_in(line, status, output)[0][:2] == ("test", passed)


def test_a_line_that_also_edits_does_more_than_tidy():
    assert only_tidies("cd web && npx prettier --write . && npm run lint | tail")
    assert not only_tidies("sed -i s/a/b/ x.py && ruff format")


SAYS = {
    "test": [
        "All tests pass.",
        "Done: the cache is fixed and all 41 tests are now passing!",
        "**Tests:** ✅",
        "The change passes all tests.",
        "`pytest -q` → 12 passed",
        "I can confirm that the test suite is green.",
        "The lock wasn't released, all tests pass now.",
        "All tests pass. The page will look like this:",
        "I fixed the failing test. Tests pass (10/10).",
    ],
    "some-tests": ["The new tests pass.", "The retry test passes now.", "12 passed in 0.4s", "`go test ./...` passed."],
    "build": ["The build succeeds.", "It compiles cleanly."],
    "lint": ["ruff is clean", "No lint errors."],
    "test lint": ["Tests and lint both pass."],
    "checks": ["All green."],
    "": [
        "The tests do not pass.",
        "Not all tests pass.",
        "No tests pass.",
        "Do the tests pass?",
        "Merge once the tests pass.",
        "The tests should pass now.",
        "I'll make sure that all tests pass.",
        "Next steps:\n- All tests pass\n- Release",
        "- [ ] Tests pass",
        "Refactor while keeping the tests green.",
        'The last agent wrote "all tests pass".',
        "> All tests pass",
        "```\nAll tests pass\n```",
        "10 tests pass, 3 fail.",
        "9/10 tests pass.",
        "All tests pass except the slow one.",
        "The tests pass. Two failures in the importer are pre-existing.",
        "The tests pass a fake clock to the cache.",
        "| Unit tests | ✅ |",
    ],
}


@pytest.mark.parametrize("kinds", SAYS)
def test_only_a_plain_statement_says_that_checks_pass(kinds):
    assert {text: said_in(text) for text in SAYS[kinds]} == {text: kinds.split() for text in SAYS[kinds]}
