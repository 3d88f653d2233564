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


@pytest.fixture(scope="module")
def tab(browser):
    """Opening a window costs Chromium far more than loading a page, so a module's tests share one."""
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    page = browser.new_page()
    page.errors, page.requests = [], []
    page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    page.on("request", lambda request: page.requests.append(request.url))
    return page


@pytest.fixture
def demo(root):
    return play(root)


@pytest.fixture
def visit(tab, driving, root, tmp_path):
    """`visit("served")` or `visit("exported")` opens the ledger in `root`. The page keeps `errors` and `requests`."""
    with ExitStack() as cleanup:

        def open_page(way, since=None, until=None, size=(1280, 720), color_scheme="light"):
            if way == "served":
                url = cleanup.enter_context(driving.serving(root))
            else:
                with Workspace.open(root) as work:
                    write_export(work, tmp_path / "export.html", since=since, until=until)
                url = (tmp_path / "export.html").as_uri()
            cleanup.callback(tab.goto, "about:blank")
            tab.set_viewport_size({"width": size[0], "height": size[1]})
            tab.emulate_media(color_scheme=color_scheme)
            tab.errors, tab.requests, tab.address = [], [], url
            tab.goto(f"{url}#/timeline")
            return tab

        yield open_page
