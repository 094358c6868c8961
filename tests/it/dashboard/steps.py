"""What the tests do to the server and to a page."""

import shutil
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, urlencode

from playwright.sync_api import Browser, Page, Playwright, expect

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
CHART = """(await import("/assets/vendor/echarts/echarts.esm.min.js"))
    .getInstanceByDom(document.querySelector(".plot") ?? document.body)"""


def launch(playwright: Playwright) -> Browser:
    chromium = shutil.which("chromium")
    assert chromium, "Chromium is installed; ./run.sh test does that"
    return playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


def post(page: Page, path: str, body: Any) -> Any:
    reply = page.request.post(path, data=body)
    assert reply.ok, reply.text()
    return reply.json()


def sql(page: Page, statement: str) -> list[list[Any]]:
    return post(page, "/api/sql", {"sql": statement})["rows"]


def create(page: Page, name: str, columns: dict[str, str], rows: list[Any], **more: Any) -> None:
    properties = [{"key": key, "type": kind} for key, kind in columns.items()]
    post(page, "/api/tables", {"name": name, "template": {"properties": properties}, **more})
    facts = [dict(zip(columns, row, strict=True)) for row in rows]
    post(page, f"/api/tables/{quote(name, safe='')}/facts", facts)


def explore(page: Page, **state: Any) -> None:
    page.goto(f"/explore?{urlencode(state, doseq=True)}")
    expect(page.locator("#live")).to_have_text("Live")


def choose_file(page: Page, name: str, text: str) -> None:
    file = {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
    page.locator("#file").set_input_files(file)


def eventually(read: Callable[[], Any], expected: Any) -> None:
    deadline = time.monotonic() + 30
    while (found := read()) != expected and time.monotonic() < deadline:
        time.sleep(0.05)
    assert found == expected


def expect_chart(page: Page, expected: dict[str, float]) -> None:
    """Waits until the first series that ECharts holds has these values."""
    script = f"""async () => {{
        const option = {CHART}?.getOption();
        const names = option?.xAxis[0].data ?? option?.yAxis[0].data ?? [];
        return names.map((name, at) => [name, option.series[0].data[at]]);
    }}"""
    expect(page.locator(".plot")).to_be_visible()
    eventually(lambda: dict(page.evaluate(script)), expected)


def point_at_bar(page: Page, at: int) -> tuple[float, float]:
    """Moves the mouse to the middle of a level bar, and says where that is."""
    script = f"""async (at) => {{
        const chart = {CHART};
        chart.getDom().scrollIntoView();
        const [x, y] = chart.convertToPixel("grid", [chart.getOption().series[0].data[at] / 2, at]);
        const box = chart.getDom().getBoundingClientRect();
        return [box.x + x, box.y + y];
    }}"""
    x, y = page.evaluate(script, at)
    page.mouse.move(x, y, steps=2)
    return x, y


def expect_rows(page: Page, expected: list[list[str]], within: str = "#numbers") -> None:
    """Waits until a table has this text below its heading."""
    rows = page.locator(f"{within} :is(tbody, tfoot) tr")
    script = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    eventually(lambda: rows.evaluate_all(script), expected)


def series(page: Page) -> dict[str, list[Any]]:
    """The data of each series that ECharts holds, by name."""
    expect(page.locator(".plot")).to_be_visible()
    script = f"async () => {CHART}.getOption().series.map(each => [each.name, each.data])"
    return dict(page.evaluate(script))


def lose_next_reply(page: Page, url: str) -> None:
    """The request reaches the server, but the page sees it fail."""
    script = """url => {
        const { fetch } = window;
        window.fetch = async (...request) => {
            const reply = await fetch(...request);
            if (request[0] !== url) return reply;
            window.fetch = fetch;
            throw new TypeError("Failed to fetch");
        };
    }"""
    page.evaluate(script, url)
