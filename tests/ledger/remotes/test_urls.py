import sys

import pytest

from ledger.errors import Refused
from ledger.remotes.urls import locate


@pytest.mark.parametrize(
    ("url", "kind", "address"),
    [
        (".handoff/shared", "folder", None),
        (r"C:\team@work\ledger", "folder", None),
        ("file:///mnt/a%20b", "folder", "/mnt/a b"),
        ("../hub.git", "git", None),
        ("git+origin", "git", "origin"),
        ("git@host.invalid:team/app", "git", None),
        ("git+ssh://git@host.invalid:22/app", "git", "ssh://git@host.invalid:22/app"),
        ("https://host.invalid/app", "git", None),
        ("postgres://me@host.invalid:5432/db", "postgres", "postgresql://me@host.invalid:5432/db"),
        ("postgresql://host.invalid:5432/db?user=me@team", "postgres", None),
        ("postgresql://?service=fleet", "postgres", None),
    ],
)
def test_a_url_names_its_kind(url, kind, address):
    assert locate(url) == (kind, address or url)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@host.invalid/db",
        "postgresql://me:hunter2/x@y@host.invalid/db",
        "postgresql://host.invalid/db?password=hunter2",
        "postgresql://host.invalid/db?sslmode=require&%70assword=hunter2",
        "postgresql://host.invalid/db?sslpassword=hunter2",
        "host=host.invalid password=hunter2",
        "https://me:hunter2@host.invalid/app.git",
        "https://ghp_hunter2@host.invalid/app.git",
        "mysql://hunter2",
        "--upload-pack=hunter2",
        "git+-hunter2",
        "ssh://-hunter2/app",
        "ext::hunter2",
        "hunter2\n",
        "git+",
        "",
    ],
)
def test_a_url_with_a_secret_or_an_option_is_refused_and_not_repeated(url):
    with pytest.raises(Refused) as refusal:
        locate(url)
    assert "hunter2" not in str(refusal.value)


def test_a_missing_psycopg_names_the_extra(connect, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.delitem(sys.modules, "ledger.remotes.postgres", raising=False)
    with pytest.raises(Refused, match=r"handoff-ledger\[postgres\]"):
        connect("postgresql://host.invalid/db")
