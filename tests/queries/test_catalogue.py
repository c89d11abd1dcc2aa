"""The HTML catalogue, in a real browser."""

import shutil

import pytest

from format_support import F16, F32, I32, loaded, record
from opreg.writing.catalogue import write_catalogue

HOSTILE = '</script><img src=x onerror="document.title=1"> & <b>bold</b>'


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    ops = [record(f"Op{n}", ("TBE", "AiCPU")[n % 2], rows=[[(F16, I32)[n % 2]] * 3]) for n in range(5000)]
    reg = loaded([*ops, record("Conv2D", kernel=HOSTILE), record("Conv2D", "AiCPU", inputs=["x"], rows=[[F32, I32]])])
    reg.load({"op": "constructor", "doc": HOSTILE, "outputs": {}, "impls": [{"backend": "pyfunc"}]})
    index = write_catalogue(
        [op.definition for op in reg], {"pyfunc": ["cpu"]}, HOSTILE, tmp_path_factory.mktemp("site")
    )
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(20_000)
        problems = []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.url.startswith("file:") or problems.append(request.url))
        page.goto(index.as_uri())
        yield page
        assert problems == []


@pytest.fixture(autouse=True)
def _no_filters(page):
    page.evaluate("location.hash = ''")
    page.wait_for_selector("#count:text-is('5002 of 5002 ops')")


def table(page, where="#results"):
    return page.eval_on_selector_all(
        f"{where} tr", "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )


def test_a_long_list_is_drawn_as_it_is_scrolled(page):
    assert len(table(page)) == 201
    page.locator("#more").scroll_into_view_if_needed()
    page.wait_for_selector("#results tbody tr:nth-child(400)", state="attached")


def test_search_and_filters_combine(page):
    page.fill("[name=q]", "op499*")
    assert page.inner_text("#count") == "11 of 5002 ops"
    page.select_option("[name=backend]", "aicpu")
    assert [row[0] for row in table(page)[1:]] == ["Op499", "Op4991", "Op4993", "Op4995", "Op4997", "Op4999"]
    page.fill("[name=q]", "")
    page.select_option("[name=backend]", "")
    page.select_option("[name=format]", "NC1HWC0")
    assert page.inner_text("#count") == "1 of 5002 ops"
    page.select_option("[name=dtype]", "float32")  # Conv2D has both, but not in one row
    assert page.inner_text("#count") == "0 of 5002 ops"


def test_the_matrix_and_an_op_can_be_linked_to(page):
    page.fill("[name=q]", "conv")
    page.select_option("[name=view]", "matrix")
    page.click("#results a")
    page.reload()
    header, tbe, aicpu = table(page)
    assert header == ["Op", "Backend", "int32", "float16", "float32"]
    assert (tbe[1:], aicpu[1:]) == (["tbe", "", "●", "●"], ["aicpu", "●", "", "●"])
    assert table(page, "#details")[-2:] == [["x", "y"], ["float32", "int32"]]
    assert HOSTILE in page.inner_text("#details")


def test_text_stays_text(page):
    page.select_option("[name=target]", "cpu")
    page.click("#results a")
    page.wait_for_selector("#details h2:text-is('constructor')")
    assert table(page)[1] == ["constructor", "pyfunc", HOSTILE]
    assert page.title() == page.inner_text("h1") == page.inner_text("#details p") == HOSTILE
    assert page.locator("img, b").count() == 0
