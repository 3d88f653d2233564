"""Records a `resume` as read a page at a time, and only when the call that returns the page was not cancelled."""

from collections.abc import Callable

from cli.hooks.told import note_resume
from cli.mcp.paging import without_footer
from cli.mcp.remedies import for_tools
from handoff_ledger import Resumption, Workspace


class Resumed(str):
    """The text of the `resume` tool, with the report that it holds."""

    resumption: Resumption


class Reads:
    """Tracks how much of the newest `resume` has been sent."""

    def __init__(self) -> None:
        self._resumption: Resumption | None = None
        self._sent = ""
        self._recorded: object = None

    def run(self, tool: Callable[[Workspace], str], work: Workspace) -> str:
        if isinstance(result := tool(work), Resumed):
            note_resume(work.layout.local, work.agent, work.session, result.resumption)
            self._resumption, self._sent, self._recorded = result.resumption, "", None
        return result

    def send(self, page: str, use: Callable[[Callable[[Workspace], str]], str]) -> str:
        """Record what this page adds to those sent before. Returns the page, with any warning."""
        self._sent += without_footer(page)
        read = self._resumption and self._resumption.read_within(self._sent)
        if not self._resumption or self._resumption.text in self._sent:
            self._resumption, self._sent = None, ""
        if not read or read == self._recorded:
            return page
        self._recorded = read
        return use(lambda work: "\n".join([page, *map(for_tools, work.record_read(read))]))
