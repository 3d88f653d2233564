from pathlib import Path

import click

from cli.framework import PATH, command, report, setting, workspace
from cli.viewer.page import write_export
from handoff_ledger import Workspace


@command("handoff view\nhandoff view --export incident.html --since 2d", "view")
@click.option("--port", type=click.IntRange(0, 65535), help="The port on 127.0.0.1. Default: 7341, or a free one.")
@click.option("--no-open", is_flag=True, help="Print the address, and open no browser.")
@click.option("--export", type=PATH, metavar="FILE", help="Write one self-contained HTML file, and serve nothing.")
@click.option("--since", metavar="WHEN", help="For --export: start at this event id, UTC date or time.")
@click.option("--until", metavar="WHEN", help="For --export: end there.")
def view_command(port: int | None, no_open: bool, export: str | None, since: str | None, until: str | None) -> None:
    """See who said what and when, in a read-only page with a time slider."""
    if export is None and (since is not None or until is not None):
        raise click.UsageError("--since and --until go with --export. The served page has filters of its own.")
    if export is not None and port is not None:
        raise click.UsageError("--export serves nothing, so it takes no --port.")
    if export is not None:
        path = Path(setting("start_in") or ".", export)
        written = write_export(workspace(Workspace), path, since=since, until=until)
        size = f"{written['events']:,} event{'' if written['events'] == 1 else 's'}"
        report(written, f"Wrote {written['path']}, with {size}. {written['verdict']}")
        return
    from cli.viewer.server import serve

    serve(workspace(Workspace), port, open_browser=not no_open)
