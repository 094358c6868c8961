"""The pages, used as a person would use them. Each test makes its own tables."""

import codecs
import json
import re
from collections import Counter
from decimal import Decimal
from urllib.parse import quote, urlencode

import pyarrow.parquet
from playwright.sync_api import Page, expect
from steps import (
    CHART,
    choose_file,
    create,
    eventually,
    expect_chart,
    expect_rows,
    explore,
    lose_next_reply,
    point_at_bar,
    post,
    series,
    sql,
)

PLACES = {"country": "text", "city": "text", "day": "date", "n": "int"}
VISITS = [
    ("Greece", "Athens", "2023-12-31", 1),
    ("Greece", "Athens", "2024-01-01", 2),
    ("Greece", "Patras", "2024-03-31", 6),
    ("Greece", "Patras", "2024-04-01", 11),
    ("Italy", "Rome", "2024-04-02", 4),
    (None, "Atlantis", None, 3),
]


def press(page: Page, name: str) -> None:
    page.get_by_role("button", name=name, exact=True).click()


# It is first because it needs the empty warehouse.
def test_a_newcomer_gets_from_a_file_to_a_chart(page: Page) -> None:
    ports = ["Piraeus", "Genoa", "Málaga"]
    rows = [(n, ports[n * n % 5 % 3], Decimal(n * 37 % 1000) / 4) for n in range(300)]
    rows.append((300, "Málaga", Decimal("0.75")))
    totals = Counter()
    for _, port, value in rows:
        totals[port] += value

    page.goto("/")
    page.get_by_role("link", name="Make your first table").click()
    lines = [f"{n},{port},{value},private" for n, port, value in rows]
    choose_file(page, "shipments.csv", "\n".join(["id,port,val,remark", *lines]))
    expect(page.get_by_label("Table name")).to_have_value("shipments")
    expect(page.get_by_label("Type of val")).to_have_value("decimal")
    page.get_by_label("Name of val").fill("value")
    page.get_by_label("Keep: remark").uncheck()
    page.get_by_label("Key: port").check()
    page.get_by_label("Key: id").check()
    expect(page.locator("#report")).to_contain_text(re.compile(r"301 rows checked.*[\d,]{5,} gas"))
    expect(page.locator("#solidity")).to_contain_text("contract shipmentsTable")
    expect(page.get_by_text("Facts on a chain cannot be removed")).to_be_visible()
    assert page.request.get("/api/tables").json() == []

    press(page, "Create the table and load 301 facts")
    expect(page.get_by_role("heading", level=1)).to_have_text("Sum of value by port")
    expect_chart(page, {port: float(total) for port, total in totals.items()})
    expect_rows(page, [[port, f"{total:,.2f}"] for port, total in totals.most_common()])
    columns = page.request.get("/api/tables/shipments").json()["columns"]
    keys = {column["name"]: column["primaryKey"] for column in columns}
    assert keys == {"id": True, "port": True, "value": False}

    page.get_by_role("link", name="Overview").click()
    expect(page.locator("#tables")).to_contain_text("301 facts")
    expect(page.locator("#activity")).to_contain_text("answers from views")


def test_an_ambiguous_file_is_settled_by_a_question(page: Page) -> None:
    page.goto("/new")
    choose_file(page, "trips.csv", "day,n\n01/02/2024,1\n03/04/2024,2\n")
    expect(page.locator("#question")).to_contain_text("01/02/2024")
    expect(page.locator("#review")).to_be_hidden()
    press(page, "Day first: 31/01/2024")
    press(page, "Create the table and load 2 facts")
    page.wait_for_url("**/explore?*")
    assert sql(page, "SELECT day FROM trips ORDER BY n") == [["2024-02-01"], ["2024-04-03"]]

    page.goto("/tables/trips#add")
    choose_file(page, "more.csv", "day,count\n05/06/2024,3\n")
    press(page, "It is n")
    press(page, "Month first: 01/31/2024")
    press(page, "Load the file")
    expect(page.locator("#progress")).to_contain_text("Added 1 fact")
    assert sql(page, "SELECT day FROM trips WHERE n = 3") == [["2024-05-06"]]

    choose_file(page, "more.csv", "day,count\n05/06/2024,3\n")
    press(page, "It is n")
    press(page, "Month first: 01/31/2024")
    expect(page.locator("#report")).to_contain_text("adds its rows a second time")


def test_a_new_table_is_refused_beside_the_field_at_fault(page: Page) -> None:
    create(page, "taken", {"code": "text"}, [["a"]])
    page.goto("/new")
    choose_file(page, "taken.csv", "code\n1\nx7\n")
    name, kind = page.get_by_label("Table name"), page.get_by_label("Type of code")
    expect(name).to_have_accessible_description(re.compile("has this name already"))
    name.fill("free")
    kind.select_option("int")
    expect(kind).to_have_accessible_description(re.compile("x7"))
    expect(page.locator("#report")).to_contain_text("1 of 2 rows cannot be stored")
    expect(page.locator("#deploy")).to_be_disabled()


def test_the_original_pages_lead_to_a_form_whose_errors_are_beside_their_fields(page: Page) -> None:
    page.goto("/dashboard")
    expect(page.get_by_role("link", name="flights Built in")).to_be_visible()
    page.get_by_role("link", name="templates/stock.json").click()
    press(page, "Create the table")
    page.wait_for_url("**/tables/stock")

    page.goto("/form/stock")
    item, count = page.locator("[data-column=item]"), page.locator("[data-column=n]")
    item.fill("rope")
    count.fill("many")
    count.press("Enter")
    expect(count).to_have_accessible_description(re.compile("many"))
    expect(count).to_be_focused()
    expect(item).not_to_have_attribute("aria-invalid", "true")
    count.fill("12")
    press(page, "Add the fact")
    expect(page.locator("#count")).to_have_text("1 fact")

    page.get_by_role("link", name="Facts", exact=True).click()
    expect(page.locator("#tab-facts tbody tr")).to_contain_text("rope12")
    page.get_by_role("link", name="Commits").click()
    newest = re.compile(r"1 fact.*UTC.*0x[0-9a-f]{40}0x[0-9a-f]{64}")
    expect(page.locator("#tab-commits tbody tr")).to_contain_text([newest, "definition"])
    page.get_by_role("link", name="Contract").click()
    address = page.request.get("/api/tables/stock").json()["address"]
    expect(page.locator("#tab-contract")).to_contain_text(address)


def test_a_chart_follows_new_facts_while_it_can_be_seen(page: Page) -> None:
    def listeners() -> int:
        return page.request.get("/api/activity").json()["liveQueries"]

    def set_hidden(is_hidden: bool) -> None:
        script = """value => {
            Object.defineProperty(document, "hidden", { value, configurable: true });
            document.dispatchEvent(new Event("visibilitychange"));
        }"""
        page.evaluate(script, is_hidden)

    create(page, "votes", {"side": "text"}, [["aye"], ["aye"], ["no"]])
    explore(page, table="votes")
    expect_chart(page, {"aye": 2, "no": 1})
    post(page, "/api/tables/votes/facts", [{"side": "no"}, {"side": "no"}, {"side": "away"}])
    expect_chart(page, {"no": 3, "aye": 2, "away": 1})

    set_hidden(True)
    eventually(listeners, 0)
    sql(page, "DELETE FROM votes WHERE side = 'no'")
    set_hidden(False)
    expect_chart(page, {"aye": 2, "away": 1})


def test_markup_in_names_and_values_stays_text(page: Page) -> None:
    table, column = "<img src=x onerror=alert(1)>/?#\"'", "<script>alert(2)</script>:\"'"
    value, view = "<img src=x onerror=alert(3)><script>alert(4)</script>'--", "<img src=v>"

    def expect_text(*texts: str) -> None:
        for text in texts:
            expect(page.get_by_text(text).locator("visible=true").first).to_be_visible()
        expect(page.locator("body img, body script")).to_have_count(0)

    page.goto("/new")
    facts = [{column: each, "kind": "k"} for each in (value, value, "plain")]
    choose_file(page, "<img src=f>.json", json.dumps(facts))
    page.get_by_label("Table name").fill(table)
    expect_text("<img src=f>.json", column, value)
    press(page, "Create the table and load 3 facts")
    expect_chart(page, {value: 2, "plain": 1})
    point_at_bar(page, 0)
    expect(page.locator(".tooltip")).to_contain_text(value)
    expect_text(table, column, value)

    press(page, "Save view")
    page.get_by_label("View name").fill(view)
    press(page, "Save")
    expect_text(f"Saved as the named view {view}")
    press(page, "Add a filter")
    expect(page.locator(".checklist")).to_contain_text(value)
    press(page, "Cancel")
    press(page, value)
    expect_rows(page, [["k", "2"]])
    expect_text(f"{column} is {value}")

    page.get_by_role("link", name="Why this answer").click()
    expect_text(table, "alert(3)")
    for path in ("/", "/cache"):
        page.goto(path)
        expect_text(table, "<script>alert(2)</script>")
    page.goto(f"/tables/{quote(table, safe='')}")
    expect_text(table, column, value, view)
    page.get_by_role("link", name=view).click()
    expect_chart(page, {value: 2, "plain": 1})
    explore(page, table=table, by=["kind", f":{column}"], measure="count:", chart="pivot")
    expect_text(value)
    page.goto(f"/tables/{quote(view)}")
    expect_text(view)


def test_drilling_follows_hierarchies_and_grains_and_the_address_keeps_up(page: Page) -> None:
    create(page, "visits", PLACES, VISITS, hierarchies=[["city", "country"]])
    countries = {"Greece": 20, "Italy": 4, "(no value)": 3}
    cities = {"Patras": 17, "Athens": 3}
    explore(page, table="visits", by="country", measure="sum:n")
    expect_chart(page, countries)
    page.mouse.click(*point_at_bar(page, 0))
    expect_chart(page, cities)
    page.reload()
    expect_chart(page, cities)
    page.go_back()
    expect_chart(page, countries)
    page.go_forward()
    expect_chart(page, cities)
    press(page, "Roll up")
    press(page, "(no value)")
    expect_chart(page, {"Atlantis": 3})

    explore(page, table="visits", by="year:day", measure="sum:n")
    press(page, "2024")
    expect_chart(page, {"Q1 2024": 8, "Q2 2024": 15})
    page.get_by_role("button", name="Q1 2024").press("Enter")
    expect_chart(page, {"Jan 2024": 2, "Feb 2024": 0, "Mar 2024": 6})
    expect(page.locator("#sql")).to_have_value(re.compile("date_trunc\\('month'"))


def test_filters_keep_or_drop_missing_values_as_they_say(page: Page) -> None:
    create(page, "stays", PLACES, VISITS)
    explore(page, table="stays", by="city", measure="sum:n")
    press(page, "Add a filter")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Column").select_option("country")
    dialog.get_by_label("Condition").select_option("out")
    dialog.get_by_label("Italy").check()
    press(page, "Apply")
    expect_chart(page, {"Patras": 17, "Athens": 3, "Atlantis": 3})
    press(page, "Add a filter")
    dialog.get_by_label("Column").select_option("day")
    dialog.get_by_label("From").fill("2024-01-01")
    dialog.get_by_label("Up to and including").fill("2024-03-31")
    press(page, "Apply")
    expect_chart(page, {"Patras": 6, "Athens": 2})


def test_a_line_keeps_to_time_however_its_table_is_sorted(page: Page) -> None:
    rows = [("2024-01-09", 5), ("2024-02-01", 9), ("2024-05-31", 7), (None, 100)]
    create(page, "sales", {"day": "date", "n": "int"}, rows)
    months = {"Jan 2024": 5, "Feb 2024": 9, "Mar 2024": 0, "Apr 2024": 0, "May 2024": 7}
    for sort in (1, -1, -2):
        explore(page, table="sales", by="month:day", measure="sum:n", sort=sort)
        expect_chart(page, months)
        expect(page.locator("#numbers")).to_contain_text("The line leaves out the row")
    explore(page, table="sales", by="month:day", measure="avg:n", chart="bar")
    expect_chart(page, {**months, "Mar 2024": None, "Apr 2024": None, "(no value)": 100})
    explore(page, table="sales", by="n", measure="count:", chart="line")
    assert series(page) == {"": [[5, 1], [7, 1], [9, 1], [100, 1]]}


def test_the_last_day_of_the_calendar_is_charted_and_can_be_drilled_into(page: Page) -> None:
    rows = [("9999-12-31", "a"), ("2024-01-01", "b")]
    create(page, "leases", {"ends": "date", "who": "text"}, rows)
    explore(page, table="leases")
    expect_rows(page, [["2024-01-01", "1"], ["9999-12-31", "1"]])
    explore(page, table="leases", by="day:ends", measure="count:")
    press(page, "9999-12-31")
    expect_rows(page, [["a", "1"]])


def test_a_large_average_has_no_digits_that_it_does_not_know(page: Page) -> None:
    create(page, "tolls", {"k": "text", "wei": "uint256"}, [("a", "1234567890123456789012")] * 2)
    explore(page, table="tolls", by="k", measure=["sum:wei", "avg:wei"], chart="table")
    expect_rows(page, [["a", "2,469,135,780,246,913,578,024", "1.2345678901234568e+21"]])
    post(page, "/api/tables/tolls/facts", [{"k": "a", "wei": "0"}] * 2)
    expect_rows(page, [["a", "2,469,135,780,246,913,578,024", "6.172839450617284e+20"]])


def test_a_stacked_bar_is_as_long_as_its_total(page: Page) -> None:
    rows = [("a", f"s{n}", f"{n}.25") for n in range(15)] + [("b", "s0", "-0.05")]
    create(page, "stacks", {"r": "text", "c": "text", "n": "decimal(6,2)"}, rows)
    explore(page, table="stacks", by=["r", "c"], measure="sum:n", chart="bar")
    stacked = series(page)
    assert stacked["All others"] == [3.75, -0.05]
    assert sum(values[0] for values in stacked.values()) == 108.75


def test_a_heat_map_with_losses_has_zero_in_the_middle(page: Page) -> None:
    columns = {"r": "text", "c": "text", "n": "int"}
    create(page, "gains", columns, [("a", "x", -90), ("a", "y", 5)])
    explore(page, table="gains", by=["r", "c"], measure="sum:n", chart="heat")
    expect(page.locator(".plot")).to_be_visible()
    scale = page.evaluate(f"async () => {CHART}.getOption().visualMap[0]")
    assert (scale["min"], scale["max"]) == (-90, 90)


def test_a_second_try_or_a_double_click_writes_nothing_twice(page: Page) -> None:
    def click_twice(name: str, done: str) -> None:
        page.get_by_role("button", name=name).click()
        expect(page.get_by_text(done)).to_be_visible()
        page.get_by_role("button", name=name).hover()
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        expect(page.locator("button[aria-busy]")).to_have_count(0)
        expect(page.get_by_text(done)).to_be_visible()

    create(page, "gifts", {"n": "int"}, [[1]])
    page.goto("/tables/gifts#add")
    lose_next_reply(page, "/api/tables/gifts/facts")
    page.locator("[data-column=n]").fill("10")
    press(page, "Add the fact")
    expect(page.locator("#added")).to_contain_text("does not answer")
    press(page, "Add the fact")
    expect(page.locator("#added .good")).to_be_visible()
    assert sql(page, "SELECT sum(n) FROM gifts") == [[11]]
    page.locator("[data-column=n]").fill("10")
    click_twice("Add the fact", "Added 1 fact")

    explore(page, table="gifts")
    page.locator("#sql").fill("INSERT INTO gifts VALUES (100)")
    click_twice("Run", "INSERT is done")
    assert sql(page, "SELECT sum(n) FROM gifts") == [[121]]


def test_a_column_stays_left_out_when_the_file_is_read_anew(page: Page) -> None:
    page.goto("/new")
    choose_file(page, "staff.csv", "who,pay,n\nAda,10,1\nBo,20,-\n")
    page.get_by_label("Table name").fill("crew")
    page.get_by_label("Name of who").fill("member")
    page.get_by_label("Keep: pay").uncheck()
    page.get_by_text("How the file is read").click()
    page.get_by_label("Also means no value").fill("-")
    page.keyboard.press("Tab")
    expect(page.get_by_label("Type of n")).to_have_value(re.compile("int"))
    expect(page.get_by_label("Keep: pay")).not_to_be_checked()
    press(page, "Create the table and load 2 facts")
    page.wait_for_url("**/explore?*")
    assert sql(page, "SELECT * FROM crew ORDER BY member") == [["Ada", 1], ["Bo", None]]


def test_a_file_is_not_added_to_a_table_that_another_tab_made_of_it(page: Page) -> None:
    other = page.context.new_page()
    for tab in (page, other):
        tab.goto("/new")
        choose_file(tab, "twins.csv", "who\nAda\nAda\n")
        expect(tab.locator("#deploy")).to_be_enabled()
    press(other, "Create the table and load 2 facts")
    other.wait_for_url("**/explore?*")
    press(page, "Create the table and load 2 facts")
    name = page.get_by_label("Table name")
    expect(name).to_have_accessible_description(re.compile("has this name already"))
    assert sql(page, "SELECT count(*) FROM twins") == [[2]]


def test_pivot_totals_are_of_the_facts_and_not_of_the_cells(page: Page) -> None:
    rows = [("a", "x", 1), ("a", "x", 3), ("a", "y", 14), ("b", "x", 14), (None, "y", 3)]
    create(page, "marks", {"r": "text", "c": "text", "n": "int"}, rows)
    state = {"table": "marks", "by": ["r", "c"], "chart": "pivot", "sort": 1}
    explore(page, measure="avg:n", **state)
    means = [["a", "14", "2", "6"], ["b", "", "14", "14"], ["(no value)", "3", "", "3"]]
    expect_rows(page, [*means, ["Total", "8.5", "6", "7"]])
    explore(page, measure="distinct:n", **state)
    counts = [["a", "2", "1", "3"], ["b", "1", "", "1"], ["(no value)", "", "1", "1"]]
    expect_rows(page, [*counts, ["Total", "3", "2", "3"]])


def test_a_page_has_some_rows_and_a_download_has_all_with_every_digit(page: Page) -> None:
    rows = [(f"é{n:03}", str(2**200 + n)) for n in range(250)]
    create(page, "wallets", {"owner": "text", "wei": "uint256"}, rows)
    explore(page, table="wallets", by="owner", measure="sum:wei", chart="table")
    press(page, "Next")
    expect(page.locator("#extent")).to_contain_text("Rows 101 to 200 of 250.")
    expect_rows(page, [[owner, f"{int(wei):,}"] for owner, wei in rows[149:49:-1]])

    with page.expect_download() as download:
        press(page, "Download CSV")
    lines = ["owner,Sum of wei", *(",".join(row) for row in reversed(rows)), ""]
    assert download.value.path().read_bytes() == codecs.BOM_UTF8 + "\n".join(lines).encode()
    with page.expect_download() as download:
        press(page, "Download Parquet")
    assert download.value.suggested_filename == "Sum of wei by owner.parquet"
    saved = pyarrow.parquet.read_table(download.value.path()).to_pylist()
    assert [tuple(row.values()) for row in saved] == rows[::-1]


def test_sql_from_an_address_never_writes_but_the_editor_does(page: Page) -> None:
    create(page, "notes", {"n": "int"}, [[1], [2]])
    sly = [
        "WITH a AS (SELECT 1) INSERT INTO notes SELECT * FROM a",
        "SELECT 1); DROP TABLE notes; (SELECT 1",
    ]
    for path in ("/why", "/explore"):
        for statement in [*sly, "DELETE FROM notes WHERE n = 1"]:
            page.goto(f"{path}?{urlencode({'table': 'notes', 'sql': statement})}")
            expect(page.locator(".field-error, .notice.warn")).to_be_visible()
    assert sql(page, "SELECT sum(n) FROM notes") == [[3]]

    press(page, "Run")
    expect(page.locator("#message")).to_contain_text("DELETE is done")
    editor = page.locator("#sql")
    editor.fill("SELECT m FROM notes")
    editor.press("Control+Enter")
    expect(editor).to_have_accessible_description(re.compile(r"\bm\b"))
    editor.fill("SELECT n FROM notes UNION ALL SELECT 7 ORDER BY 1 DESC;")
    press(page, "Run")
    expect_rows(page, [["7"], ["2"]])


def test_why_tells_of_the_very_answer_and_the_cache_can_be_emptied(page: Page) -> None:
    create(page, "tours", PLACES, VISITS)
    page.request.delete("/api/cache")
    sql(page, "SELECT country, city, sum(n) FROM tours GROUP BY 1, 2")
    sql(page, "SELECT day, sum(n) FROM tours GROUP BY 1")
    post(page, "/api/tables/tours/facts", {"country": "Italy", "city": "Bari", "n": 1})
    explore(page, table="tours", by="country", measure="sum:n")
    page.get_by_role("link", name="Why this answer").click()
    chosen = re.compile("by country, city4 rows, 1 fact behindChosen, cost 454")
    expect(page.locator(".node.chosen")).to_have_text(chosen)
    expect(page.locator(".node.unfit")).to_contain_text("by day")
    expect(page.locator(".node", has_text="The facts")).to_contain_text(f"Cost {450 * 7:,}")
    expect(page.locator("path.deltas")).to_have_count(1)
    press(page, "Ask")
    expect(page.locator(".node.chosen")).to_contain_text("3 rows, current")

    page.get_by_role("link", name="Cache").click()
    entries = page.locator("#entries tbody tr")
    expect(entries).to_have_count(3)
    expect(entries.filter(has_text="by day")).to_contain_text("1 fact")
    press(page, "Drop the view of tours by day")
    expect(entries).to_have_count(2)
    assert ["day"] not in [view["dimensions"] for view in page.request.get("/api/cache").json()]
    press(page, "Drop all")
    expect(page.get_by_text("The cache is empty")).to_be_visible()


def test_pages_fit_a_phone_and_keep_the_chosen_theme(page: Page) -> None:
    create(page, "demo_walks", PLACES, VISITS)
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    page.goto("/new/flights.json")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    press(page, "Dark theme")
    for path in ("/", "/tables/demo_walks", "/explore?table=demo_walks", "/why", "/cache"):
        page.goto(path)
        expect(page.get_by_text("Generated demo data").first).to_be_visible()
        expect(page.locator("#result[aria-busy=true]")).to_have_count(0)
        expect(page.locator("html")).to_have_attribute("data-theme", "light")
        assert page.evaluate("document.documentElement.scrollWidth") == 390, path
