"""Real programs from Debian's source packages, each built by its own build system with only flags added."""
import re
import shutil
from pathlib import Path

from .tare import BUILD, CC, CXX, FC, ROOT, run

CACHE = BUILD / "sources"
WORKLOADS = ROOT / "test" / "bench" / "workloads"


def apt_options():
    """A private list of source packages, derived from the machine's own."""
    options = [f"-oDir::Etc::sourcelist={CACHE}/sources.list", f"-oDir::Etc::sourceparts={CACHE}/parts",
               f"-oDir::State::lists={CACHE}/lists", f"-oDir::Cache={CACHE}/cache", "-oAPT::Sandbox::User=root"]
    if not any((CACHE / "lists").glob("*Sources*")):
        for folder in ("parts", "lists/partial", "cache/archives/partial"):
            (CACHE / folder).mkdir(parents=True, exist_ok=True)
        for old, new in (("sources.list", "sources.list"), ("sources.list.d/debian.sources", "parts/debian.sources")):
            text = Path("/etc/apt", old).read_text() if Path("/etc/apt", old).exists() else ""
            (CACHE / new).write_text(re.sub(r"^(Types: )?deb\b(?!-)", r"\1deb-src", text, flags=re.M))
        run("apt-get", *options, "update")
    return options


def unpack(package, folder):
    if not any(CACHE.glob(f"{package}_*.orig.tar.*")):
        run("apt-get", *apt_options(), "source", "--download-only", "--tar-only", package, cwd=CACHE)
    archive = next(path for path in CACHE.glob(f"{package}_*.orig.tar.*") if path.suffix != ".asc")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    run("tar", "xf", archive, "--strip-components=1", "-C", folder)
    return folder


def lua(folder, flags):
    run("make", "-j2", "-C", unpack("lua5.4", folder) / "src", "linux", f"CC={CC}", f"MYCFLAGS={flags}",
        f"MYLDFLAGS={flags}")
    return folder / "src" / "lua"


def zlib(folder, flags):
    run("./configure", "--static", cwd=unpack("zlib", folder), env={"CC": CC, "CFLAGS": f"-O3 {flags}"})
    run("make", "-j2", "minigzip", cwd=folder)
    return folder / "minigzip"


def ninja(folder, flags, kind="Release", targets=("ninja",)):
    run("cmake", "-S", unpack("ninja-build", folder), "-B", folder / "build", f"-DCMAKE_BUILD_TYPE={kind}",
        f"-DCMAKE_CXX_COMPILER={CXX}", f"-DCMAKE_C_COMPILER={CC}", f"-DCMAKE_CXX_FLAGS={flags}")
    run("cmake", "--build", folder / "build", "-j2", "--target", *targets, timeout=900)
    return folder / "build" / "ninja"


def minpack(folder, flags):
    sources = [unpack("minpack", folder) / f"{name}.f" for name in
               "lmdif1 lmdif lmpar qrfac qrsolv fdjac2 enorm dpmpar hybrd1 hybrd dogleg fdjac1 qform r1mpyq r1updt"
               .split()]
    run(FC, "-O2", *flags.split(), *sources, WORKLOADS / "fit.f90", "-o", "fit", cwd=folder)
    return folder / "fit"


def bzip2(folder, flags):
    run("make", "-j2", "bzip2", f"CC={CC}", f"CFLAGS=-O2 {flags}", cwd=unpack("bzip2", folder))
    return folder / "bzip2"


def mawk(folder, flags):
    run("./configure", cwd=unpack("mawk", folder), env={"CC": CC, "CFLAGS": f"-O2 {flags}"})
    run("make", "-j2", cwd=folder)
    return folder / "mawk"


def brotli(folder, flags):
    run("make", "-j2", "brotli", cwd=unpack("brotli", folder), env={"CC": CC, "CFLAGS": flags, "LDFLAGS": flags})
    return folder / "bin" / "brotli"


def duktape(folder, flags):
    """Its Makefile omits frame pointers, and -pg needs them."""
    run("make", "-f", "Makefile.cmdline", f"CC={CC}", f"CFLAGS={flags}",
        "CCLIBS=-lm" + " -fno-omit-frame-pointer" * (flags == "-pg"), cwd=unpack("duktape", folder))
    return folder / "duk"


def hpcc(folder, flags):
    """Reads hpccinf.txt, which is left beside it, from the working directory."""
    template = (unpack("hpcc", folder) / "hpl" / "setup" / "Make.Linux_PII_CBLAS").read_text()
    settings = {"ARCH": "tare", "TOPdir": "../../..", "MPinc": "", "MPlib": "", "LAlib": "-lblas -lm", "CC": "mpicc",
                "LINKER": "mpicc", "CCNOOPT": f"$(HPL_DEFS) -w {flags}",
                "CCFLAGS": f"$(HPL_DEFS) -O2 -w -std=gnu99 -Wno-implicit-function-declaration "
                           f"-DOMPI_OMIT_MPI1_COMPAT_DECLS=0 {flags}"}
    for name, value in settings.items():
        template = re.sub(rf"^{name} *=.*", lambda _: f"{name} = {value}", template, flags=re.M)
    (folder / "hpl" / "Make.tare").write_text(template)
    run("make", "-j2", "arch=tare", cwd=folder, timeout=900)
    (folder / "hpccinf.txt").write_text((folder / "_hpccinf.txt").read_text().replace("1000         Ns", "200 Ns"))
    return folder / "hpcc"


def fasttree(folder, flags):
    source = next(unpack("fasttree", folder).rglob("*.c"))
    run(CC, "-O1", "-w", "-fopenmp", "-DOPENMP", *flags.split(), source, "-lm", "-o", "fasttree", cwd=folder)
    return folder / "fasttree"
