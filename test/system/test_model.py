"""`tare model` on files of made-up measurements."""
import json
import random
import re

import pytest

from support.browser import Browser
from support.laws import EXTRAP, TEXTBOOK, evaluate, grid, made_up, measurements
from support.tare import tare

POWERS = (4, 8, 16, 32, 64)
LINE = grid(p=POWERS)
HOSTILE = ["</script><img src=x>", "=1+1", "a;b", "ptr::operator->", 'say "hi"\n\x1b[2J']


def model(lab, text, *options):
    return json.loads(tare("model", "--json", *options, lab.write("input", text)).stdout)


def laws(document, metric="time"):
    return {row["callpath"]: row for row in document["models"] if row["metric"] == metric}


def lines(series):
    return "".join(json.dumps({"params": point, "callpath": name, "metric": "time", "value": evaluate(law, **point)})
                   + "\n" for name, (law, points) in series.items() for point in points)


def test_laws_without_noise_are_found_exactly(lab):
    formulas = ["7", "0", "p^3", "2 + 0.5 * p * log2(p)", "-0.5 * p + 0.5 * p^2", "3 + 640 * p^(-1)",
                "2 - 2 * p^(-1)", "1 - p + p * log2(p)", "5 * log2(p) + 100 * p^(-1)", "-3 * p^(2/3)",
                "2 * p + 3 * p^2 + p^3"]
    found = laws(model(lab, measurements(dict(zip(formulas, formulas)), LINE), "--predict", "p=1024"))
    for formula in formulas:
        row = found[formula]
        assert (row["formula"], row["exact"]) == (formula, True)
        assert row["prediction"] == pytest.approx(evaluate(formula, p=1024))


def test_each_of_extraps_exponents_is_found(lab):
    formulas = {f"{power} {logs}": f"3 + 2 * p^{power} * log2(p)^{logs}" for power, logs in EXTRAP}
    for name, row in laws(model(lab, measurements(formulas, LINE))).items():
        assert row["prediction"] == pytest.approx(evaluate(formulas[name], p=1024)), name


@pytest.mark.parametrize("names, most_misses", [("x", 0.08), ("xy", 0.12)])
def test_noisy_laws_are_predicted_and_their_intervals_hold(lab, names, most_misses):
    formulas = {f"r{index}": law for index, law in enumerate(made_up(200, TEXTBOOK, names, 1))}
    document = model(lab, measurements(formulas, grid(**dict.fromkeys(names, POWERS)), 0.05))
    rows = [(row, evaluate(formulas[name], **document["target"])) for name, row in laws(document).items()]
    assert sum(abs(row["prediction"] / true - 1) > 0.1 for row, true in rows) <= most_misses * len(rows)
    assert sum(row["low"] <= true <= row["high"] for row, true in rows) >= 0.88 * len(rows)


@pytest.mark.parametrize("formula", ["5 + 3 * n^2 * p^(-1) + 2 * log2(p)", "n^2 * p - n * p", "a * n^2 * log2(p) * b",
                                     "1 + a^2 + 4 * b + n * p^(1/2)"])
@pytest.mark.parametrize("design", ["full", "sparse", "scattered"])
def test_up_to_four_parameters_in_any_design(lab, formula, design):
    names = sorted(set(re.findall(r"\b[a-z]\b", formula)))
    points = grid(**dict.fromkeys(names, POWERS))
    if design == "sparse":
        points = [point for point in points if sum(value > 4 for value in point.values()) <= 1
                  or set(point.values()) == {8}]
    if design == "scattered":
        chance = random.Random(1)
        points = [{name: chance.randint(4, 64) for name in names} for _ in range(30)]
    document = model(lab, measurements({"f": formula}, points, repetitions=1))
    assert laws(document)["f"]["prediction"] == pytest.approx(evaluate(formula, **document["target"]))


def test_counts_guide_the_law_of_time(lab):
    series = {"main->f": "1000 * p + 0.5 * p^2", ("f->loop at a.c:3", "iterations"): "1000 * p",
              ("f->loop at a.c:5", "iterations"): "0.5 * p^2", "main->unguided": "1000 * p + 0.5 * p^2"}
    document = model(lab, measurements(series, LINE, 0.1), "--predict", "p=100000")
    assert laws(document)["main->f"]["prediction"] == pytest.approx(5.1e9, rel=0.1)
    assert laws(document)["main->unguided"]["prediction"] < 1e9
    assert document["bottleneck"]["callpath"] == "main->f"


def test_a_term_that_overtakes_only_beyond_the_target_is_named(lab):
    source = lab.write("input", measurements({"linear": "10000 * p", "pairs": "p^2"}, LINE, 0.02))
    worst = json.loads(tare("model", "--json", source).stdout)["bottleneck"]
    assert (worst["callpath"], worst["successor"]["callpath"]) == ("linear", "pairs")
    assert worst["successor"]["share_now"] == pytest.approx(64 / 10064, rel=0.05)
    assert "By p=16384 the bottleneck is pairs" in tare("model", source).stdout


def test_time_that_contradicts_the_counts_keeps_its_own_law(lab):
    document = model(lab, measurements({"f": "3 * p^2", ("f", "calls"): "p"}, LINE, 0.05))
    assert laws(document)["f"]["growth"] == "O(p^2)"


def test_it_names_a_run_that_removes_its_doubt(lab):
    law = "200 + 10 * n + 30 * p"
    cross = [point for point in grid(n=POWERS, p=POWERS) if 4 in point.values()]
    unsure = laws(model(lab, measurements({"f": law}, cross, 0.01)))["f"]
    assert "cannot tell" in unsure["doubt"] and unsure["low"] <= evaluate(law, n=1024, p=1024) <= unsure["high"]
    sure = laws(model(lab, measurements({"f": law}, [*cross, unsure["next_run"]], 0.01)))["f"]
    assert "doubt" not in sure and sure["growth"] == "O(n + p)"


def test_parameters_that_only_change_together_leave_doubt(lab):
    text = measurements({"f": "n^2"}, [{"n": 10 * p, "p": p} for p in POWERS], 0.01)
    assert "doubt" not in laws(model(lab, text))["f"]
    assert "cannot tell" in laws(model(lab, text, "--predict", "p=1024"))["f"]["doubt"]


def test_thin_data_gives_a_sound_model_or_the_reason_for_none(lab):
    document = model(lab, lines({"zero": ("0", LINE), "three": ("2 * p", LINE[:3]), "two": ("p", LINE[3:]),
                                 "step": ("1 + 99 * (p > 8)", LINE)}))
    found = laws(document)
    assert [found[name]["formula"] for name in ("zero", "three", "two")] == ["0", "2 * p", None]
    assert "only two points" in found["two"]["doubt"] and "no law fits" in found["step"]["doubt"]
    assert "lack some points" in document["notes"][0]
    noisy = laws(model(lab, measurements({f"r{index}": "5" for index in range(100)}, LINE, 0.1)))
    assert sum(row["growth"] == "O(1)" for row in noisy.values()) >= 95


def test_an_outlier_among_repetitions_is_dropped_and_counted(lab):
    text = measurements({"f": "3 * p"}, LINE, 0.02).rstrip() + " 900\n"
    document = model(lab, text)
    assert laws(document)["f"]["prediction"] == pytest.approx(3072, rel=0.02)
    assert document["notes"][0].endswith("repetitions: 1.")


TEXT = measurements({"main->f": "1 + 2 * p"}, LINE, repetitions=1)
JSON_LINES = lines({"main->f": ("1 + 2 * p", LINE)})
NESTED = json.dumps({"parameters": ["p"], "measurements": {"main->f": {"time": [
    {"point": [p], "values": [1 + 2 * p]} for p in POWERS]}}}, indent=1)
TABLES = json.dumps({
    "parameters": [{"id": 1, "name": "p"}], "callpaths": [{"id": 7, "name": "main->f"}],
    "metrics": [{"id": 1, "name": "time"}],
    "coordinates": [{"id": p, "parameter_value_pairs": [{"parameter_id": 1, "parameter_value": p}]} for p in POWERS],
    "measurements": [{"callpath_id": 7, "coordinate_id": p, "metric_id": 1, "value": 1 + 2 * p} for p in POWERS]})


@pytest.mark.parametrize("text", [TEXT, JSON_LINES, NESTED, TABLES, TEXT.lower().replace("(", "").replace(")", "")])
def test_every_format_gives_the_same_law_however_it_was_saved(lab, text):
    for saved in (text, "\ufeff\n" + text.replace("\n", " \r\n\r\n"), text.replace("\n", "\r")):
        assert laws(model(lab, saved))["main->f"]["formula"] == "1 + 2 * p"


@pytest.mark.parametrize("text, options, message", [
    (TEXT.replace("DATA 17", "DATA 1,7"), (), 'input:6: "1,7" is not a number'),
    (TEXT.replace("DATA 17", "DATA nan"), (), "not a number"),
    (TEXT.replace("DATA 17\n", ""), (), "4 DATA lines for 5 POINTS"),
    (TEXT + "DATA 1\n", (), "more DATA lines"),
    (TEXT.replace("(8)", "(8 9)"), (), "one value for each"),
    ("PARAMETER a b c d e\n", (), "more than 4 parameters"),
    ("", (), "no measurements"),
    ("a\0b", (), "not text"),
    (JSON_LINES + '{"params": {"p": 3}}', (), "input:6: Object item not found: value"),
    (JSON_LINES + '{"params": {"q": 3}, "value": 1}', (), "no parameter p"),
    (NESTED + NESTED, (), "goes on after"),
    ("[" * 100_000, (), "depth"),
    (TEXT, ("--predict", "n=5"), '"n" is not among the parameters that vary in the input: p'),
    (TEXT, ("--predict", "p=many"), "positive numbers"),
], ids=lambda value: str(value)[:20])
def test_bad_input_is_refused_with_its_cause(lab, text, options, message):
    assert message in tare("model", *options, lab.write("input", text), status=2).stderr


EXPECTED = measurements({"main": "5", "main->solve(int)": "n^2 * log2(p)", "main->solve(int)->MPI_Bcast": "p",
                         ("main->solve(int)", "calls"): "n", "main->split": "n * p^-1"},
                        grid(n=POWERS, p=POWERS), 0.02)


@pytest.mark.parametrize("line, culprit", [
    ("solve: O(n^2 p)", None), ("solve: O(n**2)  # whatever p does", None), ("solve: calls O(n)", None),
    ("solve: O(n² log2(p) + p)", None), ("main->split: O(n/p)", None), ("split: O(1/sqrt(p))", None),
    ("solve: O(log p)", "main->solve(int)->MPI_Bcast"), ("MPI_*: time O(log^2 p)", "main->solve(int)->MPI_Bcast"),
    ("solve(int): O(n log n)", "main->solve(int)"), ("solve: calls O(1)", "main->solve(int)"),
    ("split: O(n^(2/3))", "main->split")])
def test_expectations(lab, line, culprit):
    result = tare("model", "--json", "--expect", lab.write("expected", f"\ufeff# laws\r\n\r\n{line}\r\n"),
                  lab.write("input", EXPECTED), status=1 if culprit else 0)
    (checked,) = json.loads(result.stdout)["expectations"]
    assert (checked["line"], checked["verdict"]) == (3, "violated" if culprit else "holds")
    assert culprit in (None, checked["callpath"])


@pytest.mark.parametrize("line, message", [
    ("solve O(n)", "REGION: [METRIC] O(LAW)"), ("solve: O(m)", "parameters that vary (n, p)"),
    ("slove: O(n)", 'matches "slove"'), ("solve: bytes O(n)", "metric bytes"), ("solve: O(n^)", "a number"),
    ("# nothing", "no expectations")])
def test_a_bad_expectation_is_an_error(lab, line, message):
    result = tare("model", "--expect", lab.write("expected", line), lab.write("input", EXPECTED), status=2)
    assert message in result.stderr


def test_hostile_names_stay_text(lab):
    source = lab.write("input", lines({name: ("p", LINE) for name in HOSTILE}))
    assert set(laws(json.loads(tare("model", "--json", source).stdout))) == set(HOSTILE)
    assert "\x1b" not in tare("model", "--html", lab.folder / "page.html", source).stdout
    with Browser() as browser:
        browser.show(lab.folder / "page.html")
        assert set(browser.texts("#time tbody td:first-child")) == set(HOSTILE)
        assert browser.texts("img") == []
        browser.reach("#time tr.opens").click()
        assert "64: 64" in browser.texts(".details circle") and "1024: 1024" in browser.texts(".details circle")
        browser.assert_quiet()


def test_mutated_files_give_a_result_or_a_message(lab):
    chance = random.Random(8)
    pieces = ["(", ")", "\n", "-", "0", "1e308", "1e-320", "[]", "null", '"', "->", "^", "log ", "DATA", ":", "é"]
    expected = "main->f: time O(p^(3/2) log2(p)^2 + 1/p)\n*: O(p)\n"
    for _ in range(400):
        text = original = chance.choice([TEXT, JSON_LINES, NESTED, TABLES, expected])
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(pieces) + text[at + chance.choice((0, 1, 2, 9)):]
        inputs = ("--expect", lab.write("changed", text), lab.write("input", TEXT)) if original is expected \
            else (lab.write("changed", text),)
        result = tare("model", "--json", *inputs, status=None, timeout=20)
        if result.returncode == 2:
            assert re.fullmatch(r"tare: [^\n]+\n", result.stderr), text
        else:
            assert result.returncode in (0, 1) and not result.stderr and json.loads(result.stdout)["models"], text


@pytest.mark.parametrize("name, callpath, growth", [
    ("one_parameter_1.txt", "compute", "O(x^2)"), ("one_parameter_6.txt", "met1", "O(1)"),
    *(("one_parameter_6.txt", f"met{index}", "O(p^2)") for index in (2, 3, 4))])
def test_reference_exponents(data, name, callpath, growth):
    rows = json.loads(tare("model", "--json", data / "scaling" / name).stdout)["models"]
    assert [row["growth"] for row in rows if row["callpath"] == callpath] == [growth]


@pytest.mark.parametrize("name, formulas", [
    ("two_parameter_5.txt", {"2 + 0.884 * log2(p) * s"}), ("test1.jsonl", {"x^2 + y"}),
    ("two_parameter_7.txt", {"2 + 0.884 * log2(p) * s", "1 + 0.05 * p * s^(3/2)", "42"}),
    ("input1.json", {"1.5 + 0.5 * x"})])
def test_reference_laws(data, name, formulas):
    rows = json.loads(tare("model", "--json", data / "scaling" / name).stdout)["models"]
    assert {row["formula"] for row in rows} == formulas


@pytest.mark.parametrize("name, reference", [
    ("two_parameter_1.txt", "1.37421 + 6.69808 * log2(y) + 0.0438417 * x^1.5 * log2(x)^2 * log2(y)"),
    ("three_parameter_1.txt", "179.864 + (0.0135946 * y^(4/3) * log2(y) + 0.0107088) * x^(2/3) * log2(x)^2 * z"
                              " + 122.944 * y^(4/3) * log2(y)")])
def test_held_out_points_are_predicted_better_than_by_the_reference_that_saw_them(lab, data, name, reference):
    document = json.loads(tare("export", "--format", "extrap", data / "scaling" / name).stdout)
    rows = document["measurements"]["reg"]["metr"]
    held = [row for row in rows if row["point"][0] == 60]
    rows[:] = [row for row in rows if row not in held]

    def error(formula):
        return sum(abs(evaluate(formula, **dict(zip(document["parameters"], row["point"])))
                       * len(row["values"]) / sum(row["values"]) - 1) for row in held)

    assert error(model(lab, json.dumps(document))["models"][0]["formula"]) < error(reference)


@pytest.mark.parametrize("overlap", [1, 2])
def test_the_whole_run_has_one_prediction_and_no_less_than_its_parts(lab, overlap):
    """The steep part hides in the noise of the runtime. With overlap, a second thread is busy all the time."""
    parts = {"main->flat": "100 + 20 * p", "main->steep": "1e-5 * p^3"}
    series = parts | {("(whole run)", "runtime"): " + ".join(parts.values())}
    if overlap > 1:
        series["helper"] = " + ".join(parts.values())
    document = model(lab, measurements(series, LINE, noise=0.02), "--predict", "p=4096")
    whole = laws(document, "runtime")["(whole run)"]
    predictions = [row["prediction"] for row in laws(document).values()]
    assert whole["sum_of_parts"] and document["bottleneck"]["total"] == whole["prediction"] >= max(predictions)
    truth = evaluate(series["(whole run)", "runtime"], p=4096)
    assert 0.85 * truth < whole["prediction"] < 1.05 * truth
    assert overlap > 1 or whole["prediction"] == pytest.approx(sum(predictions), rel=0.02)
    assert whole["low"] <= whole["prediction"] <= whole["high"]
    assert evaluate(whole["formula"], p=4096) == pytest.approx(whole["prediction"], rel=1e-4)
    assert evaluate(whole["formula"], p=64) == pytest.approx(whole["now"], rel=1e-4)


def test_formulas_are_printed_whole(lab):
    formula = "1.23456 + 2.34567 * cells * log2(cells) + 3.45678 * rows^2 + 4.56789 * cells * log2(cells) * rows^2"
    source = lab.write("input", measurements({"main->" + "long" * 20: formula}, grid(cells=POWERS, rows=POWERS)))
    for width in (60, 120):
        text = tare("model", source, env={"COLUMNS": width}).stdout
        assert formula in text and "Predicted" in text
