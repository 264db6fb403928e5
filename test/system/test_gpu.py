"""CUDA, through a stand-in for CUPTI whose records have known times."""
import re

import pytest

from conftest import PROGRAMS
from support.browser import Browser
from support.cuda import HAS_CUDA, headers, linking, setting
from support.noise import timing, up_to_three_tries
from support.tare import BUILD, CC, report, run, tare

pytestmark = pytest.mark.skipif(not HAS_CUDA, reason="Tare was built without CUDA")
SCALE = "void scale<double>(double*)"


def near(seconds):
    return pytest.approx(seconds, rel=0.01)


@pytest.fixture(scope="module")
def fake(tmp_path_factory):
    """The library, with the name and the symbol versions of the real one."""
    folder = tmp_path_factory.mktemp("cupti")
    name = re.search(r"NEEDED +(libcupti\S+)", run("objdump", "-p", BUILD / "lib/tare/tare-cuda.so").stdout)[1]
    run(CC, "-shared", "-fPIC", *headers(), PROGRAMS / "fake_cupti.c", f"-Wl,-soname,{name},--default-symver",
        "-o", folder / name)
    run(CC, "-shared", "-xc", "-", "-Wl,-soname,libcuda.so.1", "-o", folder / "libcuda.so.1",
        input="int cuInit(void) { return 0; }")
    return folder / name


def measure(lab, fake, *arguments, **settings):
    return lab.measure(lab.build("gpu_work.c", "-O2", fake), *arguments, LD_LIBRARY_PATH=fake.parent, **settings)


def check_totals(gpu, ranks=1):
    assert {row["callpath"]: row["calls"] for row in gpu["kernels"]} == {
        f"main > solve > {SCALE}": 6 * ranks, "main > solve > f": ranks}
    assert {row["name"]: (row["calls"] / ranks, row["bytes"] / ranks) for row in gpu["transfers"]} == {
        "GPU copy host to device": (2, 10**10), "GPU memset": (2, 128), "GPU copy between devices": (1, 300),
        "GPU copy device to host": (1, 4000)}
    with timing():
        assert {row["callpath"]: row["seconds"] for row in gpu["kernels"]} == {
            f"main > solve > {SCALE}": near(0.12 * ranks), "main > solve > f": near(0.03 * ranks)}
        assert (gpu["kernel_s"], gpu["copy_s"]) == (near(0.15 * ranks), near(0.044 * ranks))
    assert [(row["rank"], row["device"], row["streams"]) for row in gpu["devices"]] == \
        [(rank, device, 3 - device) for rank in range(ranks) for device in range(2)]


@pytest.mark.parametrize("mode", ["auto", "full", "profile"])
@up_to_three_tries
def test_kernels_copies_and_waits(lab, fake, mode):
    result = measure(lab, fake, mode=mode)
    gpu = result["gpu"]
    check_totals(gpu)
    assert result["incidents"] == {}
    assert result.calls["cudaLaunchKernel"] == 7 and "cuLaunchKernel" not in result.calls
    with timing():
        assert 0.1 < gpu["host_wait_s"] < result["runtime_s"] - 0.049
        first, second = gpu["devices"]
        assert second["busy_s"] == near(0.082) and second["idle_s"] == near(result["runtime_s"] - 0.082)
        assert first["busy_s"] == near(0.112) if mode == "profile" else 0.081 < first["busy_s"] < 0.111
        assert any("GPUs are idle" in finding["text"] for finding in result["findings"])
    assert sum("cudaDeviceSynchronize" in finding["text"] for finding in result["findings"]) <= 1
    assert {wait["region"] for wait in result["waits"]} <= {"upload", "solve", "download"}


@up_to_three_tries
def test_text_page_and_exports(lab, fake):
    measure(lab, fake)
    text = tare("report", lab.last).stdout
    assert all(title in text for title in ("GPU copies", "Host waiting for GPUs", "CUDA[1:1]"))
    with timing():
        assert "GPU kernels: 150 ms" in text and report(lab.last / "traces.otf2")["gpu"]["kernel_s"] == near(0.15)
    tare("report", "--html", lab.folder / "page.html", lab.last)
    with Browser() as browser:
        browser.show(lab.folder / "page.html")
        assert browser.texts("#gpu-kernels tbody td")[:2] == [SCALE, "solve"]


@up_to_three_tries
def test_each_kernel_lies_between_its_launch_and_its_wait(lab, fake):
    import otf2
    result = measure(lab, fake, 10, 200_000, mode="full")
    with timing():
        assert result["runtime_s"] < result["raw_runtime_s"] - 0.01 and result["gpu"]["kernel_s"] == near(0.05)
    tare("export", "--format", "perfetto", "--output", lab.folder / "trace.json", lab.last)
    assert b"CUDA[0:1]" in (lab.folder / "trace.json").read_bytes()
    measure(lab, fake, 10, 3000, mode="full")
    with otf2.reader.open(str(lab.last / "traces.otf2")) as trace:
        order = [(type(event).__name__, event.region.name) for _, event in trace.events if hasattr(event, "region")]
    cycle = [("Enter", "cudaLaunchKernel"), ("Enter", "link"), ("Leave", "link"), ("Leave", "cudaDeviceSynchronize")]
    assert [event for event in order if event in cycle] == 10 * cycle


def test_more_launches_than_are_remembered(lab, fake):
    result = measure(lab, fake, 100_000)
    assert [(row["callpath"], row["calls"]) for row in result["gpu"]["kernels"]] == [("main > chain > link", 100_000)]
    assert "unmatched_waits" not in result["incidents"]


def test_more_streams_than_have_a_location(lab, fake):
    result = measure(lab, fake, STREAMS=3000)
    assert result.calls["link"] == 3000 and result["incidents"].keys() <= {"no_sampler"}
    assert result["gpu"]["kernel_s"] == near(0.03)


def test_a_killed_run_keeps_its_work(lab, fake):
    lab.run(lab.build("gpu_work.c", "-O2", fake), status=-9, LD_LIBRARY_PATH=fake.parent, KILLED=1)
    check_totals(report(lab.last)["gpu"])
    assert "It may lack the last 0.3 s" in tare("report", lab.last).stdout


def test_cupti_is_loaded_only_at_the_first_call(lab):
    """It would not survive a fork before that. The driver here has nothing but its two first functions."""
    driver = lab.write("driver.c", "int cuInit() { return 100; } int cuGetProcAddress_v2() { return 100; }")
    run(CC, "-shared", "-fPIC", driver, "-Wl,-soname,libcuda.so.1", "-o", lab.folder / "libcuda.so.1")
    source = lab.write("late.c", f"""
        #include <dlfcn.h>
        int cudaFree(void *);
        static int has_cupti(void) {{ return dlopen("{setting('CUPTI_LIBRARY')}", RTLD_LAZY | RTLD_NOLOAD) != 0; }}
        int main(void) {{ return has_cupti() || cudaFree(0) == 0 || !has_cupti(); }}""")
    lab.run(lab.build(source, *linking("cudart")), LD_LIBRARY_PATH=lab.folder)


def test_a_child_that_was_forked_with_the_driver_loaded_says_so(lab, fake):
    lab.run(lab.build("gpu_work.c", "-O2", fake), LD_LIBRARY_PATH=fake.parent, FORKED=1, timeout=20)
    assert lab.output.stderr.count("was forked with the driver loaded") == 1
    tare("check", next(lab.last.glob("child-*")))
    check_totals(report(lab.last)["gpu"])


def test_ranks(lab, fake):
    program = lab.build("gpu_work.c", "-O2", "-DWITH_MPI", fake, compiler="mpicc")
    check_totals(lab.measure("mpirun", "-np", 2, program, LD_LIBRARY_PATH=fake.parent)["gpu"], ranks=2)


def test_losses_are_counted(lab, fake):
    result = measure(lab, fake, DROPPED=4)
    assert result["incidents"]["lost_device_work"] == 5
    check_totals(result["gpu"])


def test_another_profiler_leaves_the_rest_of_the_run(lab, fake):
    result = measure(lab, fake, OTHER_PROFILER=1)
    assert "CUDA is not traced: CUPTI gives CUPTI_ERROR_MULTIPLE_SUBSCRIBERS" in lab.output.stderr
    assert result["gpu"] is None and result.calls["solve"] == 2 and result["incidents"]["untraced_cuda"] == 1
