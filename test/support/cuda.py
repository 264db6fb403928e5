"""Where CUDA is, and how to build for it."""
import re
import shutil
from pathlib import Path

from .tare import BUILD, CXX, ROOT, flags, run, tare

HAS_CUDA = "CUDA" in tare("--version").stdout
HAS_GPU = HAS_CUDA and shutil.which("nvidia-smi") and run("nvidia-smi", "-L", status=None).stdout.startswith("GPU")


def setting(name):
    return re.search(f"^TARE_{name}:.*=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]


def headers():
    return "-isystem", setting("CUPTI_HEADERS"), "-isystem", setting("CUDA_HEADERS")


def linking(*names):
    folder = Path(setting("CUPTI_LIBRARY")).parent
    return *headers(), f"-L{folder}", f"-Wl,-rpath,{folder}", *(f"-l{name}" for name in names)


def nvcc(output, *options, compiler=CXX, plain=False):
    """Builds test/programs/on_gpu.cu, in the way that the manual gives for each host compiler."""
    flag = () if plain else ("-Xcompiler", " ".join(flags() if "clang" in compiler else flags("--gcc")))
    run(setting("NVCC"), "-O2", "-ccbin", compiler, *flag, ROOT / "test/programs/on_gpu.cu", *options, "-o", output)
    return output
