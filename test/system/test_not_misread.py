"""What is typed, not finite, missing or too large for the memory is told as it is."""
import csv
import io
import json
import resource
import shutil

import pytest

from support.browser import Browser
from support.tare import TARE, report, run, tare

VALUES = """
    #include <math.h>
    #include <tare/tare.h>
    int main(void) {
        const double residuals[] = {NAN, 5, INFINITY, 7};
        for (int i = 0; i < 4; i++)
            TARE_VALUE("residual", residuals[i]);
        TARE_VALUE("floor", -INFINITY);
        TARE_VALUE("lost", NAN);
        TARE_PARAMETER("limit", INFINITY);
    }"""
NAMES = """
    #include <signal.h>
    #include <stdio.h>
    #include <tare/tare.h>
    int main(int count, char **words) {
        char name[32];
        for (int i = 0; i < 30000; i++) {
            sprintf(name, "region %d", i);
            TARE_BEGIN(name);
            TARE_END(name);
        }
        return count > 1 ? raise(SIGKILL) : 0;
    }"""


def words(text):
    return " ".join(text.split())


@pytest.mark.parametrize("mode", ["auto", "profile"])
def test_numbers_that_are_not_finite_are_shown(lab, mode):
    result = lab.measure(lab.build(lab.write("values.c", VALUES)), mode=mode)
    expected = {"residual": ["NaN", 5, "Infinity", 7], "floor": ["-Infinity"] * 4, "lost": ["NaN"] * 4}
    assert {row["name"]: [row[key] for key in ("sum", "min", "max", "last")] for row in result["values"]} == expected
    assert result["parameters"] == {"limit": "Infinity"}
    text = words(tare("report", lab.last).stdout)
    assert "4 NaN 5 Infinity 7 residual" in text and "1 NaN NaN NaN NaN lost" in text and "limit Infinity" in text
    rows = csv.DictReader(io.StringIO(tare("export", "--format", "csv", "--table", "values", lab.last).stdout))
    assert [row["max"].lstrip("'") for row in rows] == ["Infinity", "-Infinity", "NaN"]
    if mode == "auto":
        tare("report", "--html", lab.folder / "page.html", lab.last)
        with Browser() as browser:
            browser.show(lab.folder / "page.html")
            assert browser.texts("#values tbody tr:first-child td") == "residual 4 NaN NaN 5 Infinity 7".split()


def test_typed_parameters_are_understood_or_told(lab):
    program = lab.build(lab.write("values.c", VALUES))
    result = lab.measure(program, params="n=1,000 steps=10; ratio=1,5,fast")
    assert result["parameters"] == {"n": 1000, "steps": 10, "ratio": "1,5", "limit": "Infinity"}
    text = words(tare("report", lab.last).stdout)
    assert "ratio=1,5 is kept as text" in text and "is not used: fast" in text
    assert "ratio=1,5, fast" in words(tare("runs", "--long", lab.last).stdout)
    assert "thousands" in tare("report", "--ranks", "0-1,023", lab.last, status=2).stderr

    def sweep(values, *options, **keywords):
        return tare("sweep", "--repeat", 1, "--json", *options, "--vary", values, program, "{n}", cwd=lab.folder,
                    **keywords)

    assert "without a comma" in sweep("n=1,000,2,000", status=2).stderr
    assert "twice" in sweep("n=1,500,2,500", status=2).stderr
    laws = json.loads(sweep("n=1,000; 2_000; 4e3", "--output", "sweep", "--predict", "n=1,000,000").stdout)
    assert laws["points"] == [{"n": 1000}, {"n": 2000}, {"n": 4000}] and laws["target"] == {"n": 1e6}
    assert report(lab.folder / "sweep" / "n=2000-1")["command"][1:] == ["2000"]
    assert '"n=1,5"' in tare("model", "--predict", "n=1,5", lab.folder / "sweep", status=2).stderr


def test_a_run_without_data_says_so(lab):
    program = lab.build(lab.write("empty.c", "int main(void) {}"))
    nothing = lab.write("filter", "SCOREP_REGION_NAMES_BEGIN EXCLUDE * SCOREP_REGION_NAMES_END")
    assert not any("no data" in note for note in lab.measure(program)["notes"])
    assert any("no data" in note for note in lab.measure(program, filter=nothing)["notes"])
    assert "This run has no data" in tare("report", lab.last).stdout


def limited(megabytes):
    return {"status": None, "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20,) * 2)}


def test_lack_of_memory_is_one_sentence_and_loses_nothing(lab):
    if "asan" in run("ldd", TARE).stdout:
        pytest.skip("the sanitizer needs more address space than any limit leaves")
    program = lab.build(lab.write("names.c", NAMES))
    lab.run(program, "die", status=-9)
    dead, whole = lab.last, shutil.copytree(lab.last, lab.folder / "whole")
    expected = report(whole).calls
    (lab.folder / "out").mkdir()
    earlier = lab.write("out/earlier", "an earlier result")
    for megabytes in (3, 9):
        for command in (["recover", dead], ["report", "--json", whole], ["check", whole], ["diff", whole, whole],
                        ["export", "--format", "perfetto", "-o", earlier, whole]):
            result = tare(*command, **limited(megabytes))
            assert result.returncode == 2 and result.stderr.count("\n") == 1, (megabytes, command, result.stderr)
            assert "not enough memory" in result.stderr
    assert [path.read_text() for path in earlier.parent.iterdir()] == ["an earlier result"]
    assert report(dead).calls == expected and len(expected) > 30000
    # A million regions must fit into 1 GB.
    assert tare("report", "--json", whole, **limited(30)).returncode == 0
