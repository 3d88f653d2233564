from contextlib import ExitStack

import pytest

from cli.viewer.page import write_export
from handoff_ledger import Workspace
from handoff_ledger.demo import play


@pytest.fixture(scope="package")
def driving():
    pytest.importorskip("playwright")
    from tests.cli.viewer import driving

    return driving


@pytest.fixture(scope="module")
def browser(driving):
    """For one module only: Playwright keeps an event loop running, and other tests start their own."""
    if driving.CHROMIUM is None:
        pytest.skip("chromium is not on PATH")
    with driving.chromium() as launched:
        yield launched


@pytest.fixture
def demo(root):
    return play(root)


@pytest.fixture
def visit(browser, driving, root, tmp_path):
    """`visit("served")` or `visit("exported")` opens the ledger in `root`. The page keeps `errors` and `requests`."""
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    with ExitStack() as cleanup:

        def open_page(way, since=None, until=None, **options):
            if way == "served":
                url = cleanup.enter_context(driving.serving(root))
            else:
                with Workspace.open(root) as work:
                    write_export(work, tmp_path / "export.html", since=since, until=until)
                url = (tmp_path / "export.html").as_uri()
            page = browser.new_page(**options)
            cleanup.callback(page.close)
            page.errors, page.requests, page.address = [], [], url
            page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
            page.on("pageerror", lambda error: page.errors.append(str(error)))
            page.on("request", lambda request: page.requests.append(request.url))
            page.goto(f"{url}#/timeline")
            return page

        yield open_page
