"""The report's page, as headless Chromium shows it."""
import json
import os
import re

import otf2
import pytest

from support import samples
from support.browser import Browser
from support.samples import HOSTILE
from support.tare import ROOT, report, tare

SOURCE = "int main() { /* </script> */\nvoid work(void) {\n\treturn a < b;\n"


@pytest.fixture(scope="module")
def browser():
    with Browser() as chromium:
        yield chromium
        chromium.assert_quiet()


def page_of(source, folder, *options):
    assert tare("report", "--html", folder / "page.html", *options, source).stdout == ""
    return folder / "page.html"


def data_of(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page.read_text())[1])


@pytest.fixture(scope="module")
def hybrid(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hybrid")
    (folder / "solver.c").write_text(SOURCE)
    return page_of(samples.hybrid(folder / "archive", folder / "solver.c"), folder)


def first_column(browser, section):
    return browser.texts(f"#{section} tbody tr:not(.details) td:first-child")


def test_names_stay_text(browser, hybrid):
    browser.show(hybrid)
    browser.reach("#regions button", "Show more").click()
    assert set(HOSTILE) <= set(first_column(browser, "regions"))
    assert len(browser.texts("script")) == 5 and browser.texts("footer")[0].startswith("Made by Tare")


def test_tables_sort_filter_and_show_source(browser, hybrid):
    browser.show(hybrid)
    assert first_column(browser, "regions")[:3] == ["main", "work", "MPI_Waitall"]
    browser.reach("#regions th button", "Calls").click()
    assert set(first_column(browser, "regions")[:2]) == {"update", "!$omp barrier"}
    browser.reach("#regions th button", "Calls").click()
    assert set(first_column(browser, "regions")[:len(HOSTILE)]) == set(HOSTILE)
    browser.find("#regions input").send_keys("WORK")
    assert browser.texts("#regions tbody td")[:3] == ["work", "solver.c:2", "5.00 ms"]
    browser.reach("#regions .opens").click()
    assert browser.texts("#regions .source") == [SOURCE]
    assert browser.texts("#regions .here") == ["void work(void) {\n"]


def test_the_flame_graph_is_to_scale_and_zooms(browser, hybrid):
    def width(name):
        return browser.reach(".frame", name).rect["width"]

    browser.show(hybrid)
    assert width("work") / width("main") == pytest.approx(5 / 24, abs=0.002)
    browser.reach(".frame", "work").click()
    assert browser.texts(".frame") == ["work", "main", "all"] and width("work") == width("all")
    browser.reach(".frame", "all").click()
    assert width("work") < width("all") / 4


def test_the_charts_say_what_happened(browser, hybrid):
    browser.show(hybrid)
    # 260 us into the second step, rank 3 still works and rank 0 waits.
    assert re.fullmatch(r"rank 3 at 1.2\d ms\n100% work", browser.tip_at("#timeline canvas", 1260 / 6000, 6.5 / 8))
    assert browser.tip_at("#timeline canvas", 1260 / 6000, 0.5 / 8).endswith("100% MPI_Waitall")
    assert browser.tip_at("#timeline canvas", 1260 / 6000, 1.5 / 8).endswith("100% outside all regions")
    assert browser.tip_at("#communication canvas", 3 / 8, 1 / 8) == "rank 0 to rank 1\n510 B in 5 transfers"
    assert browser.tip_at("#communication canvas", 1 / 8, 3 / 8) == "rank 1 to rank 0\n0 B in 0 transfers"
    # Each step has 2 + 8 + 390 + 101 ticks of MPI on rank 0.
    assert re.match(r"rank 0\n.*\n2.5[01] ms in MPI", browser.tip_at("#balance svg", 0.5, 0.5 / 8))


def test_findings_come_with_their_source(browser, data, tmp_path):
    source = data / "traces" / "planted-waits"  # compiled elsewhere; waits.c lies beside the archive
    browser.show(page_of(source, tmp_path))
    findings = report(source)["findings"]
    assert findings and all(shown.startswith(finding["text"])
                            for shown, finding in zip(browser.texts(".findings li"), findings, strict=True))
    browser.reach(".findings summary").click()
    assert browser.find(".findings .here").text == (source / "waits.c").read_text().split("\n")[findings[0]["line"] - 1]


def test_waits_and_efficiencies(browser, hybrid):
    whole = report(hybrid.parent / "archive")
    browser.show(hybrid)
    assert f"{100 * whole['efficiency']['load_balance']:.1f}%load balance" in browser.texts(".tiles div")
    # Each master waits 50 us for its worker in each step, and the ranks share a row.
    cells = browser.texts("#waits tbody td")
    assert cells[cells.index("Wait at barrier"):][4:7] == ["0-3", "1.00 ms", "250 µs on rank 0"]
    assert "work" in first_column(browser, "causes") and "work" in first_column(browser, "critical-path")


def test_light_and_dark(browser, hybrid):
    for scheme, sign in (("light", 1), ("dark", -1)):
        browser.show(hybrid, scheme)
        paper, ink = (int(re.search(r"\d+", browser.find("body").value_of_css_property(name))[0])
                      for name in ("background-color", "color"))
        assert sign * (paper - ink) > 150
        assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")


def test_a_part_of_the_run(hybrid, tmp_path):
    page = page_of(hybrid.parent / "archive", tmp_path, "--ranks", "2", "--time", "0.001:0.002")
    timeline = data_of(page)["timeline"]
    assert [thread["rank"] for thread in timeline["threads"]] == [2, 2]
    work = next(region for region in timeline["regions"] if region["name"] == "work")
    assert work["cells"] / (timeline["lanes"] * timeline["columns"]) == pytest.approx(0.3, abs=0.002)


@pytest.mark.parametrize("name, content, shown", [
    ("solver.c", b"\xef\xbb\xbf" + SOURCE.replace("\n", "\r\n").encode(), SOURCE),
    ("SOLVER.F90", b"a\n\xff\n", "a\n\ufffd\n"), ("notes.txt", b"private\ntext\n", None), ("pipe.c", None, None)])
def test_source_files(tmp_path, name, content, shown):
    (tmp_path / name).write_bytes(content) if content else os.mkfifo(tmp_path / name)
    sources = data_of(page_of(samples.hybrid(tmp_path / "archive", tmp_path / name), tmp_path))["sources"]
    assert ["".join(line + "\n" for line in source["lines"].values()) for source in sources.values()] == \
        [shown] * bool(shown)


@pytest.mark.parametrize("mode", ["auto", "profile"])
def test_a_serial_program(browser, lab, mode):
    lab.run(lab.build(ROOT / "docs" / "examples" / "heat.c", "-O2", "-lm"), mode=mode)
    browser.show(page_of(lab.last, lab.folder))
    sections = [name for name in browser.texts("nav a") if name != "Libraries and the kernel"]
    assert sections == ["Findings", "Flame graph", *["Timeline"] * (mode == "auto"), "Regions", "Lines", "Loops"]
    browser.reach("#loops .opens").click()
    assert browser.texts("#loops .here")[0].strip().startswith("for (")


def test_rows_give_way_to_names_that_take_much_room(tmp_path):
    with otf2.writer.open(str(tmp_path / "archive"), timer_resolution=10**6) as archive:
        node = archive.definitions.system_tree_node("node")
        thread = archive.event_writer("main", group=archive.definitions.location_group("0", system_tree_parent=node))
        for index in range(2000):
            region = archive.definitions.region(f"{index} " + "<" * 500)
            thread.enter(index**2, region)
            thread.leave((index + 1)**2, region)
    page = page_of(tmp_path / "archive", tmp_path)
    assert 2e6 < page.stat().st_size < 5e6 and data_of(page)["regions"][0]["name"].startswith("1999 <")


def test_4096_ranks_and_100000_functions(browser, tmp_path):
    page = page_of(samples.wide(tmp_path / "wide", 4096, 100_000, 25), tmp_path)
    assert page.stat().st_size < 5e6
    browser.show(page)
    assert "at most 20.5 ms, on rank 5." in browser.find("#balance p").text
    assert "of 100,002 rows" in browser.find("#regions").text
    assert browser.tip_at("#communication canvas", 0.5 / 128, 0.5 / 128).startswith("ranks 0-31 to ranks 0-31\n49.6 kB")
    browser.reach("#regions th button", "Inclusive").click()
    assert first_column(browser, "regions")[0] == "main"
