import json
import os
import time

import pytest

from support.tare import LLVM, run, tare

SOURCE = """__attribute__((noinline)) int work(int n) { return n - 1; }
int main(int n, char **w) { return !work(n + 1); }
"""


def runs(*operands, **options):
    return json.loads(tare("runs", "--json", *operands, **options).stdout)["runs"]


def git(folder, *arguments, age=0):
    settings = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_COMMITTER_DATE": f"{int(time.time()) - age} +0000"}
    return run("git", "-c", "user.name=A", "-c", "user.email=a@example.org", *arguments, cwd=folder,
               env=settings).stdout.strip()


def commit(folder, age):
    git(folder, "add", "a.c")
    git(folder, "commit", "--allow-empty", "-m", "token=secret", age=age)
    return git(folder, "rev-parse", "HEAD")


def set_age(path, age):
    os.utime(path, (time.time() - age,) * 2)


def test_a_run_tells_how_it_was_built_and_started(lab):
    program = lab.build(lab.write("a.c", SOURCE), "-O3", "-ffast-math", "-DKEY=secret", "-I/secret")
    lab.run(program, "two words", params="n=400", note="tiles\nof </script> 64")
    lab.run(program, "two words", params="n=800")
    first, second = runs(cwd=lab.folder)
    assert first["command"] == [str(program), "two words"] and first["hosts"] == [os.uname().nodename]
    assert (first["parameters"], second["parameters"], first["ranks"]) == ({"n": 400}, {"n": 800}, 1)
    assert (first["note"], second["note"], first["revision"]) == ("tiles\nof </script> 64", "", None)
    assert first["compilers"] == [f"clang {run(f'clang-{LLVM}', '-dumpversion').stdout.strip()} -O3 -ffast-math"]
    assert b"secret" not in (lab.last / "profile.jsonl").read_bytes()
    shared, table = tare("runs", cwd=lab.folder).stdout.split("\nRuns\n")
    assert "'two words'" in shared and "-O3" in shared and "n=800" in table and "tiles\\nof" in table
    assert runs("--last", 1, cwd=lab.folder) == [second]
    assert tare("runs", "--long", lab.folder).stdout.count("-ffast-math") == 2


@pytest.mark.parametrize("options", ["-O0", "-Os -flto", "-O2 -flto=thin", "-Oz -march=nehalem", "-O1 -msse4.2"])
def test_each_unit_has_its_options(lab, options):
    if "-m" in options and os.uname().machine != "x86_64":
        pytest.skip("these are options for x86-64")
    other = lab.build(lab.write("b.c", "__attribute__((noinline)) int other(void) { return 0; }"), "-c",
                      *options.split())
    lab.run(lab.build(lab.write("a.c", "int other(void); int main(void) { return other(); }"), other, "-O3",
                      f"-fuse-ld=lld-{LLVM}"))
    assert [text.split(" ", 2)[2] for text in runs(lab.last)[0]["compilers"]] == ["-O3", options]


def test_the_revision_is_the_one_that_was_linked(lab):
    def revision(program):
        lab.run(program)
        assert b"secret" not in (lab.last / "profile.jsonl").read_bytes()
        return runs(lab.last)[0]["revision"]

    source = lab.write("a.c", SOURCE)
    set_age(source, 400)
    outside = lab.build(source).read_bytes()
    git(lab.folder, "init")
    first = commit(lab.folder, age=300)
    old = lab.build(source)
    assert old.read_bytes() == outside
    set_age(old, 200)
    second = commit(lab.folder, age=100)
    assert (revision(old), revision(lab.build(source))) == (first, second)
    lab.write("a.c", SOURCE + "\n")
    assert (revision(old), revision(lab.build(source))) == (first, second + "+")
    git(lab.folder, "worktree", "add", "tree", first)
    assert revision(lab.build(lab.folder / "tree" / "a.c")) == first
    set_age(old, 500)
    assert revision(old) is None


def test_a_damaged_run_does_not_hide_the_others(lab):
    assert "holds no run" in tare("runs", cwd=lab.folder, status=2).stderr
    program = lab.build(lab.write("a.c", SOURCE))
    lab.run(program)
    (lab.last / "profile.jsonl").write_text("{")
    lab.run(program)
    result = tare("runs", cwd=lab.folder, status=2)
    assert "profile.jsonl:1" in result.stderr and lab.last.name in result.stdout
