"""Makes docs/guides/viewer.png from the demo. Run it from the checkout's root: python -m docs.screenshot"""

import os
import tempfile
from pathlib import Path

from handoff_ledger.demo import play
from tests.cli.viewer.driving import chromium, serving

PICTURE = Path(__file__).parent / "guides/viewer.png"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HANDOFF_HOME"] = str(Path(scratch, "home"))
        demo = play(Path(scratch, "tidewatch"))
        with serving(demo["root"]) as url, chromium() as browser:
            page = browser.new_page(viewport={"width": 1360, "height": 668})
            page.goto(url)
            page.locator("#verdict", has_text="Verified").wait_for()
            page.wait_for_load_state("networkidle")
            page.screenshot(path=PICTURE)
    print(f"Wrote {PICTURE}, {PICTURE.stat().st_size // 1000} KB")


if __name__ == "__main__":
    main()
