"""Take the README's picture of a report, with the Chromium on PATH.

python scripts/screenshot.py REPORT.html docs/report.png
"""

import io
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]


def find_browser():
    return next(filter(None, map(shutil.which, BROWSERS)), None)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_browser(), args=OFFLINE)
        try:
            yield browser
        finally:
            browser.close()


def main(report, picture):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1200, "height": 820})
        page.goto(Path(report).resolve().as_uri())
        image = Image.open(io.BytesIO(page.screenshot()))
    image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(picture, optimize=True)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    if not find_browser():
        sys.exit(f"None of {', '.join(BROWSERS)} is on PATH.")
    main(*sys.argv[1:])
