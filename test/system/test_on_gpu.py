"""CUDA's real compiler and libraries. Most of these need a GPU."""
import os
from pathlib import Path

import pytest

from support.cuda import HAS_CUDA, HAS_GPU, linking, nvcc, setting
from support.noise import timing, up_to_three_tries
from support.tare import CXX, ROOT, TARE, report, run

pytestmark = pytest.mark.skipif(not HAS_CUDA or not os.path.exists(setting("NVCC")), reason="there is no CUDA")
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="there is no GPU")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return nvcc(tmp_path_factory.mktemp("gpu") / "on_gpu", "-cudart", "shared")


def near(seconds, share=0.02):
    return pytest.approx(seconds, rel=share)


def measure(lab, *command, **settings):
    result = lab.measure(*command, **settings)
    assert result["incidents"].keys() <= {"no_sampler"}
    return result


def kernels(result):
    return sum(row["calls"] for row in result["gpu"]["kernels"])


def waited(result):
    return sum(wait["seconds"] for wait in result["waits"] if wait["pattern"] == "late_partner")


def check_basics(gpu, ranks=1):
    assert sum(row["calls"] for row in gpu["kernels"]) == 6 * ranks
    assert {row["name"]: row["bytes"] / ranks for row in gpu["transfers"]} == {
        "GPU copy host to device": 1 << 26, "GPU copy within a device": 1 << 25, "GPU copy device to host": 1 << 24,
        "GPU memset": 1000}


@pytest.mark.parametrize("compiler", [CXX, "g++"])
def test_nvcc_takes_the_flag(lab, compiler):
    result = lab.measure(nvcc(lab.folder / "on_gpu", compiler=compiler), "basics", status=0 if HAS_GPU else 1)
    assert result.calls["overlap"] == 1 and not [name for name in result.calls if "__device_stub" in name]
    if HAS_GPU:
        check_basics(result["gpu"])


def test_the_example(lab):
    if not Path(setting("CUPTI_LIBRARY")).with_name("libcusolver.so").exists():
        pytest.skip("cuSOLVER is not beside CUPTI")
    program = lab.build(ROOT / "docs/examples/eigensolver.c", "-O2", *linking("cusolver", "cudart", "m"))
    result = measure(lab, program, 1024, 8, status=0 if HAS_GPU else 2)
    if not HAS_GPU:
        assert (result["gpu"], result.calls["main"]) == (None, 1)
        return
    assert {row["caller"] for row in result["gpu"]["kernels"]} == {"solve_share"}
    assert result["gpu"]["host_wait_s"] > result["gpu"]["kernel_s"] / 4
    assert [row["bytes"] for row in result["gpu"]["transfers"] if "host to" in row["name"]] == [8 * 1024 * 1024 * 8]


@needs_gpu
@pytest.mark.parametrize("mode", ["auto", "full", "profile"])
@up_to_three_tries
def test_work_of_known_size(lab, program, mode):
    gpu = measure(lab, program, "basics", mode=mode)["gpu"]
    check_basics(gpu)
    assert {row["callpath"]: row["calls"] for row in gpu["kernels"]} == {
        "main > basics > overlap > spin(int)": 4, "main > basics > warm_up > spin(int)": 1,
        "main > basics > warm_up > nothing": 1}
    with timing():
        assert gpu["kernel_s"] == near(0.09)
        assert gpu["waits"][0]["seconds"] == near(float(lab.output.stdout.split()[1]))
        assert gpu["devices"][0]["busy_s"] - gpu["copy_s"] == near(0.09 if mode == "profile" else 0.06)


@needs_gpu
def test_a_program_that_was_not_rebuilt(lab):
    check_basics(measure(lab, TARE, "run", nvcc(lab.folder / "plain", plain=True), "basics")["gpu"])


@needs_gpu
def test_a_program_that_uses_the_driver_alone(lab):
    source = lab.write("driver.c", """
        #include <cuda.h>
        int main(void) {
            CUcontext context;
            CUdeviceptr memory;
            return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
                   cuMemAlloc(&memory, 4096) || cuMemsetD8(memory, 1, 4096) || cuCtxSynchronize();
        }""")
    assert measure(lab, lab.build(source, *linking(":libcuda.so.1")))["gpu"]["bytes"] == 4096


@needs_gpu
def test_ranks_that_share_a_gpu(lab):
    options = [word.replace("-pthread", "-lpthread") for word in run("mpicc", "--showme").stdout.split()[1:]]
    program = nvcc(lab.folder / "on_gpu", "-DWITH_MPI", "-DOMPI_SKIP_MPICXX", *options)
    check_basics(measure(lab, "mpirun", "-np", 2, program, "basics")["gpu"], ranks=2)


@needs_gpu
@pytest.mark.parametrize("scene, count, launches, seconds", [
    ("graph", 0, 30, 0.06), ("threads", 20000, 80000, None), ("many_streams", 2000, 2000, None),
    ("flood", 200000, 200002, None), ("reset", 0, 2, 0.02), ("forked", 0, 2, 0.02)])
def test_every_kernel_is_recorded(lab, program, scene, count, launches, seconds):
    result = measure(lab, program, scene, count)
    assert kernels(result) == launches and (seconds is None or result["gpu"]["kernel_s"] == near(seconds))


@needs_gpu
@pytest.mark.parametrize("scene, count, seconds", [
    ("graph", 0, 0.06), ("polling", 0, 0.2), ("pageable", 0, 0.2), ("lockstep", 20000, 0.47)])
@up_to_three_tries
def test_every_kind_of_wait_is_found(lab, program, scene, count, seconds):
    result = measure(lab, program, scene, count)
    with timing():
        assert result["gpu"]["host_wait_s"] == near(seconds, 0.2) and waited(result) == near(seconds, 0.2)


@needs_gpu
def test_cuda_starts_no_earlier_than_without_tare(lab, program):
    lab.run(program, "hidden")
    lab.run(program, "forked_first", timeout=10)
    assert [kernels(report(path.parent)) for path in lab.last.rglob("profile.jsonl")] == [6, 6]


@needs_gpu
def test_the_end_of_the_run_keeps_what_has_ended(lab, program):
    lab.run(program, "killed", 1000, status=-9)
    assert kernels(report(lab.last)) == 1000
    result = lab.measure(program, "unfinished")
    assert (kernels(result), result["incidents"]["lost_device_work"]) == (2, 1)
