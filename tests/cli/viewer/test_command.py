"""`handoff view` and what it reads, with no browser."""

import http.client
import json
import socket
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from cli.viewer import page
from handoff_ledger import Refused
from handoff_ledger.actions import viewer
from projections.documents import catalog
from projections.documents.footer import FIRST_RENDERER
from projections.reports import timeline


def ask(url, path, method="GET", **headers):
    with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers


def test_the_server_only_reads_and_only_under_its_own_name(operator, root, driving):
    with driving.serving(root) as url:
        status, _, headers = ask(url, "/")
        assert urlsplit(url).hostname == "127.0.0.1"
        assert (status, headers["Content-Security-Policy"]) == (200, page.SERVED_POLICY)
        assert ask(url, "/api/overview", Host="localhost")[0] == 200
        assert ask(url, "/api/overview", Host="elsewhere.invalid")[:2] == (400, "Invalid host header")
        assert {ask(url, "/api/timeline", method)[0] for method in ("POST", "PUT", "PATCH", "DELETE")} == {405}
        for bad in ("timeline?at=-1", "timeline?since=soon", "timeline?by=%00", "story?event=zz", "document?doc=%ff"):
            status, text, _ = ask(url, f"/api/{bad}")
            assert status in (400, 404) and json.loads(text)["remedy"], bad
    assert len(operator.log()) == 1


def test_a_port_in_use_is_named_with_the_way_out(operator, handoff):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = handoff("view", "--no-open", "--port", port, exits=None)
    assert done.returncode and f"Port {port} is in use" in done.stderr and "no --port" in done.stderr


def test_an_export_replaces_only_an_earlier_export(operator, root, handoff):
    assert "Intact" in handoff("view", "--export", "ledger.html").stdout
    page.write_export(operator, root / "ledger.html", since=None, until=None)
    with pytest.raises(Refused, match="not an earlier export"):
        page.write_export(operator, root / "HANDSHAKE.md", since=None, until=None)
    assert operator.verify().intact


def test_an_export_that_is_too_large_asks_for_a_range_that_fits(operator, claude, root, monkeypatch):
    monkeypatch.setattr(viewer, "MOST_EXPORTED", 10)
    for number in range(10):
        claude.note(f"step {number}")
    with pytest.raises(Refused, match="12 events are too many") as refusal:
        page.write_export(operator, root / "all.html", since=None, until=None)
    since = refusal.value.remedy.split()[-1]
    assert page.write_export(operator, root / "part.html", since=since, until=None)["events"] == 5
    monkeypatch.setattr(page, "MOST_BYTES", 1000)
    with pytest.raises(Refused, match="shorter range"):
        page.write_export(operator, root / "all.html", since=since, until=None)
    assert not (root / "all.html").exists()


def test_an_export_of_a_database_that_cannot_be_opened_still_has_the_verdict(operator, root):
    operator.close()
    (root / ".handoff/ledger.db").write_bytes(b"not a database" * 100)
    assert page.write_export(operator, root / "x.html", since=None, until=None)["status"] == "broken"


@pytest.mark.parametrize("by", [None, "codex"])
@pytest.mark.parametrize("direction", ["earlier", "later"])
def test_paging_reaches_every_matching_event(direction, by, operator, claude, codex, monkeypatch):
    monkeypatch.setattr(timeline, "PAGE", 4)
    monkeypatch.setattr(timeline, "REACH", 6)
    for writer, count in ((codex, 7), (claude, 15), (codex, 2)):
        with writer.batch():
            for number in range(count):
                writer.note(f"step {number}")
    seen, position = set(), 1 if direction == "later" else operator.view_overview()["last"]
    while position:
        shown = operator.view_timeline(position, by=by)
        assert len(shown["events"]) <= 4
        seen |= {event["id"] for event in shown["events"]}
        position = shown[direction]
    assert seen == {event["id"] for event in operator.log(by=by)}


def test_a_document_at_a_position_is_what_blame_gives_at_that_event(demo, root):
    from handoff_ledger import Workspace

    with Workspace.open(root) as work:
        excerpt = work.view_excerpt()
        for position, event in enumerate(reversed(work.log()), 1):
            blamed = [(line["text"], line["author"], line["event"]) for line in work.blame(at=event["id"])]
            assert work.view_document("handshake", position)["lines"] == blamed
            *_, held = (each for each in excerpt["documents"]["handshake"]["versions"] if each["position"] <= position)
            assert [excerpt["lines"][number] for number in held["lines"]] == blamed


def test_an_edit_of_an_earlier_releases_file_is_compared_with_what_that_release_wrote(operator, claude, root):
    claude.claim("The cache is per process")
    with operator._reading() as view:
        written = catalog.render(view.state, "handshake", FIRST_RENDERER).data
    (root / "HANDSHAKE.md").write_bytes(b"Do not deploy\n" + written)
    rescue = operator.render()["rescued"]["HANDSHAKE.md"]
    assert operator.view_story(rescue)["overwrite"]["changes"] == [(0, 0, 0, 1)]
