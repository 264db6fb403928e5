"""Usage: cmake/setup.sh bench [SUITE [NAME...]]. Run it on a quiet machine."""
import importlib
import os
import sys
import tempfile
from pathlib import Path

from support.tare import BUILD

SUITES = ("probes", "programs", "nests", "samples", "jobs", "parallel", "pgas", "gpu", "hooks", "memory", "streams",
          "scale", "analysis", "exports", "commands", "diffs", "models", "survival", "suites", "installs")

for suite in sys.argv[1:2] or SUITES:
    print(f"== {suite}", flush=True)
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        importlib.import_module(f"bench.{suite}").main(Path(folder), int(os.environ.get("ROUNDS", 7)), *sys.argv[2:])
