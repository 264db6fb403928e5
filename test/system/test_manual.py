"""Runs the commands that the manual shows."""
import os
import re

from support.noise import timing, up_to_three_tries
from support.tare import LLVM, ROOT, TARE, run


def follow(page, folder):
    """Each block of shell commands that compiles an example, and all after it."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.S)
    script = "".join(blocks[next(i for i, block in enumerate(blocks) if "docs/examples" in block):])
    script = re.sub(r"^vite (\S+)", r"xvfb-run -a vite \1 -e picture.svg", script, flags=re.M)
    (folder / "docs").symlink_to(ROOT / "docs")
    return run("bash", "-ec", script.replace("clang-19", f"clang-{LLVM}"), cwd=folder,
               env={"PATH": f"{TARE.parent}:{os.environ['PATH']}"}).stdout


def test_the_readme(tmp_path):
    output = follow("README.md", tmp_path)
    assert "mean heat 403142.0" in output and re.search(r"47,521,200 .* conductivity", output)


@up_to_three_tries
def test_the_tutorial(tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("tutorial")
    output = " ".join(follow("docs/tutorial.md", tmp_path).split())
    assert output.count("11300 odd primes") == 2
    with timing():
        assert re.search(r"Rank 0 waits .*? at MPI_Allreduce, because rank 1 spends .*? in (count_primes|is_prime)",
                         output)
    assert (tmp_path / "primes.html").exists() and (tmp_path / "picture.svg").exists()


def test_every_link_leads_to_a_file():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
