"""Takes a picture of each page, light, dark and on a phone, and the one that the README shows.

    python3 tests/it/dashboard/screenshots.py http://127.0.0.1:3000 FOLDER

The server must run with --demo. It needs Chromium and the requirements.txt beside this.
"""

import sys
from pathlib import Path

from playwright.sync_api import Page, sync_playwright
from steps import launch

EXPLORE = "/explore?table=demo_sales&measure=sum:revenue&by=month:ordered&by=category&chart="
PAGES = {
    **{chart: EXPLORE + chart for chart in ("line", "heat", "pivot", "table", "bar")},
    **{name: f"/{name}" for name in ("why", "cache", "new")},
    **{tab: f"/tables/demo_sales#{tab}" for tab in ("facts", "add", "commits", "contract")},
    "template": "/new/cars.json",
    "overview": "/",
}
LOOKS = {"light": ("light", 1280), "dark": ("dark", 1280), "phone": ("light", 390)}


def visit(page: Page, path: str) -> None:
    page.goto(path)
    page.locator(".loading:visible, #result[aria-busy=true]").first.wait_for(state="hidden")
    page.wait_for_timeout(1000)


def main(url: str, folder: str) -> None:
    with sync_playwright() as playwright:
        browser = launch(playwright)
        for look, (scheme, width) in LOOKS.items():
            size = {"width": width, "height": 838}
            page = browser.new_page(base_url=url, viewport=size, color_scheme=scheme)
            for name, path in PAGES.items():
                visit(page, path)
                page.screenshot(path=Path(folder, f"{name}-{look}.png"), full_page=True)
                if (name, look) == ("bar", "light"):
                    page.screenshot(path=Path(__file__).parents[3] / "docs/dashboard.png")
            page.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
