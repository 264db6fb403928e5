from pathlib import Path

from spack.package import depends_on, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage

PARTS = {"mpi": "Trace MPI", "papi": "Read hardware counters", "openmp": "Trace OpenMP",
         "fortran": "Provide the flag for Flang", "cuda": "Trace CUDA"}


class Tare(CMakePackage):
    """A tracer and profiler that takes its own overhead out."""

    git = Path(__file__).resolve().parents[5].as_uri()  # the checkout that holds this recipe
    version("main", branch="main")

    for part, description in PARTS.items():
        variant(part, default=part not in ("fortran", "cuda"), description=description)

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.21:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("llvm@19,22 +clang +llvm_dylib +link_llvm_dylib", type=("build", "link", "run"))
    depends_on("llvm +flang", when="+fortran")
    depends_on("otf2@3:")
    depends_on("glib@2.68:")
    depends_on("jansson")
    depends_on("elfutils")
    depends_on("uthash", type="build")
    depends_on("zlib-api")
    depends_on("openmpi@4:", when="+mpi")
    depends_on("papi", when="+papi")
    depends_on("cuda", when="+cuda")

    def cmake_args(self):
        return [self.define("TARE_LLVM_MAJOR", str(self.spec["llvm"].version.up_to(1))),
                self.define("TARE_TESTS", False),
                *(self.define_from_variant(f"TARE_{part.upper()}", part) for part in PARTS)]
