import platform

import pytest

from conftest import PROGRAMS
from support.tare import CC, CXX, LLVM, flags, run

HEADER = "inline int shared(int n) { int s = 0; for (volatile int i = 0; i < n; i++) s += i; return s; }\n"


@pytest.mark.parametrize("options", ["-O0", "-O2", "-O2 -flto", "-O2 -flto=thin", "-O2 -flto -fuse-ld=lld",
                                     "-O2 -flto=thin -fuse-ld=lld", "-O2 -fuse-ld=gold", "-O2 -static",
                                     "-O2 -no-pie -fno-pic",
                                     "-O2 -ffunction-sections -Wl,--gc-sections", "-O1 -fsanitize=address",
                                     "-O2 twice"])
def test_shared_and_static_definitions(lab, options):
    lab.write("shared.h", HEADER)
    own = '#include "shared.h"\n__attribute__((noinline)) static int own(int n) { return shared(n); }\n'
    lab.write("b.cpp", own + "int other(int n) { return own(n) + own(n + 1); }")
    main = lab.write("a.cpp", own + "int other(int); "
                     "int main(int c, char **) { return own(c + 2) + other(c + 2) - 12; }")
    words = [word for option in options.split() for word in (flags() if option == "twice" else [option])]
    result = lab.measure(lab.build(main, "b.cpp", *words))
    assert result.region("shared(int)")["calls"] == 3 and result.loops == {1: (3, 10)}
    assert result.calls["other(int)"] == 1
    assert sorted(region["calls"] for region in result["regions"] if region["name"] == "own(int)") == [1, 2]


def test_every_kind_of_compiler_call_works_and_is_silent(lab):
    lab.write("a.c", "int f(void) { return 0; }\nint main(void) { return f(); }\n")
    lab.write("a.h", "int f(void);\n")
    lab.write("a.s", ".section .note.GNU-stack,\"\",%progbits\n")
    for flag in (flags(), flags("--loops")):
        for call in ("-E a.c", "-S a.c -o out.s", "-MD -c a.c", "-g0 -c a.c", "-r a.o -o b.o", "b.o -o b",
                     "-c a.s -o s.o", "-x c-header a.h -o a.pch", "-include-pch a.pch -c a.c",
                     "-shared a.o -o a.so", "-fsyntax-only a.c"):
            assert run(CC, *flag, "-Werror", "-Wall", *call.split(), cwd=lab.folder).stderr == ""
        assert "error" not in run(CC, *flag, "-v", cwd=lab.folder).stderr
    assert "DW_TAG_base_type" not in run("readelf", "--debug-dump=info", "a.o", cwd=lab.folder).stdout  # only lines
    assert lab.measure(lab.folder / "b").calls == {"main": 1, "f": 1}


@pytest.mark.parametrize("options", ["-fuse-ld=bfd", "-fuse-ld=lld", "-fuse-ld=gold", "-fno-pie -no-pie"])
def test_the_linker_still_drops_unused_functions(lab, options):
    source = lab.write("a.c", """
        void missing(void);
        void unused(void) { missing(); }
        double unused_too(double x) { return missing(), x; }
        static void each(int n) { for (int i = 0; i < n; i++) missing(); }
        void unused_with_a_region(int n) { each(n); each(n + 1); }
        int main(void) { return 0; }""")
    options = "-O2", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections", *options.split()
    assert lab.measure(lab.build(source, *options)).calls == {"main": 1}
    assert lab.measure(lab.build("character.c", *options)).paths["main/parent/inlined/rare"]["calls"] == 5


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these conventions are x86's")
@pytest.mark.parametrize("convention", ['no_caller_saved_registers, target("general-regs-only")', "preserve_most",
                                        "preserve_all", "ms_abi", "regcall", "vectorcall"])
def test_functions_that_keep_registers_for_their_callers(lab, convention):
    source = lab.write("a.c", f"""
        #include <stdio.h>
        __attribute__((noinline, {convention})) void bump(long *count) {{ ++*count; }}
        int main(int count, char **words) {{
            long a = 0, b = count, c = 2, d = 3, e = 4, f = 5, g = 6, h = 7;
            double x = count, y = 0.5;
            for (int i = 0; i < 50000; i++)
                bump(&a), b += c, c ^= d, d += e, e ^= f, f += g, g ^= h, h += b, x += y, y = 1 - y / 2;
            printf("%ld %ld %ld %f", a, b, h, x);
        }}""")
    expected, program = run(lab.build(source, "-O2", "-fwrapv", plain=True)).stdout, lab.build(source, "-O2", "-fwrapv")
    assert [lab.run(program, mode=mode).stdout for mode in ("auto", "full")] == [expected] * 2


def test_code_for_a_gpu_is_left_alone(lab):
    source = lab.write("a.c", "int f(int n) { int s = 0; while (n--) s += n; return s; }")
    text = run(CC, *flags(), "--target=nvptx64-nvidia-cuda", "-march=sm_52", "-S", "-emit-llvm", source, "-o-").stdout
    assert "tare" not in text and "cyg_profile" not in text


def test_aarch64_code_is_generated(lab):
    run(CC, *flags(), "--target=aarch64-linux-gnu", "-O2", "-c",
        lab.write("a.cpp", HEADER + "int f(int n) { return shared(n); }"),
        cwd=lab.folder)
    assert "tare_enter" in run(f"llvm-nm-{LLVM}", "a.o", cwd=lab.folder).stdout


def test_another_llvm_gets_one_sentence(lab):
    result = run("clang-14", *flags(), "-c", PROGRAMS / "loops.c", cwd=lab.folder, status=1)
    assert "LLVM 14" in result.stderr and f"LLVM {LLVM}" in result.stderr and len(result.stderr.splitlines()) == 1


def test_configure_probes_see_no_difference_and_leave_nothing(lab):
    lab.write("configure.ac", "AC_INIT([a],[1])\nAC_PROG_CC\nAC_CHECK_SIZEOF([long])\n"
                              "AC_CHECK_FUNCS([MPI_Init shmem_init pthread_create open])\nAC_OUTPUT\n")
    lab.write("CMakeLists.txt", """cmake_minimum_required(VERSION 3.20)\nproject(a C CXX)
        include(CheckCSourceRuns)\ninclude(CheckFunctionExists)\ncheck_function_exists(MPI_Init HAS_MPI)
        check_c_source_runs("int main(void) { return 0; }" RUNS)\nmessage(STATUS "found ${HAS_MPI}/${RUNS}")""")
    run("autoconf", cwd=lab.folder)
    outputs = [run("./configure", cwd=lab.folder, env={"CC": CC, "CFLAGS": flag}) for flag in ("", flags()[0])]
    assert outputs[0].stdout == outputs[1].stdout and outputs[1].stderr == ""
    assert "found /1" in run("cmake", "-B", "b", f"-DCMAKE_C_FLAGS={flags()[0]}", cwd=lab.folder,
                             env={"CC": CC, "CXX": CXX}).stdout
    assert not list(lab.folder.rglob("tare-*"))


def test_ccache_sees_a_changed_filter(lab):
    source = lab.write("a.c", "void f(void) {}\nvoid g(void) {}\nint main(void) { f(); g(); }")
    for dropped, kept in ("fg", "gf"):
        rules = lab.write("rules", f"SCOREP_REGION_NAMES_BEGIN EXCLUDE {dropped} SCOREP_REGION_NAMES_END")
        flags.cache_clear()
        run("ccache", CC, *flags("--filter", str(rules)), "-c", source, cwd=lab.folder, env={"CCACHE_DIR": lab.folder})
        assert set(lab.measure(lab.build(lab.folder / "a.o")).calls) == {"main", kept}
