"""Photograph a report for the README: ``python docs/images/make_report_png.py REPORT.html``."""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

WIDTH, GAP = 1240, 16
QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"]

with sync_playwright() as driver:
    flags = ["--no-first-run", "--disable-lcd-text", *(f"--disable-{name}" for name in QUIET)]
    browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
    tab = browser.new_page(viewport={"width": WIDTH, "height": 900}, offline=True)
    tab.goto(Path(sys.argv[1]).resolve().as_uri())
    fold = round(tab.evaluate("document.getElementById('browser').offsetTop")) - GAP
    page = Image.open(io.BytesIO(tab.screenshot(full_page=True))).convert("RGB")

# The page is folded into two columns, so that it fits a README's first screen.
picture = Image.new("RGB", (2 * WIDTH, fold), page.getpixel((0, fold)))
picture.paste(page, (0, 0))
picture.paste(page.crop((0, fold, WIDTH, page.height)), (WIDTH, 0))
palette = picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)
palette.save(Path(__file__).with_name("report.png"), optimize=True)
