import os
from pathlib import Path

import pytest

from support.tare import ROOT, build, report, run, tare

PROGRAMS = ROOT / "test" / "programs"


def pytest_configure(config):
    config.addinivalue_line("markers", "alone: needs the cores to itself")


class Lab:
    """A scratch folder in which a test builds and runs programs."""

    def __init__(self, folder):
        self.folder, self.count, self.last, self.output = folder, 0, None, None

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def build(self, source, *options, output=None, **keywords):
        """`source` is a path, or the name of a file in test/programs."""
        self.count += 1
        return build(self.folder / (output or f"program{self.count}"), PROGRAMS / source, *options, **keywords)

    def run(self, *command, status=0, timeout=120, **settings):
        """Runs into a new directory, `self.last`. Settings in lower case are Tare's: mode="full"."""
        self.count += 1
        self.last = self.folder / f"run{self.count}"
        env = {name if name[0].isupper() else f"TARE_{name.upper()}": value for name, value in settings.items()}
        self.output = run(*command, cwd=self.folder, env={"TARE_OUTPUT": self.last} | env, status=status,
                          timeout=timeout)
        return self.output

    def measure(self, *command, **settings):
        """Runs, checks the trace, and returns the report."""
        self.run(*command, **settings)
        tare("check", self.last)
        return report(self.last)


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture
def data():
    if "TARE_TEST_DATA" not in os.environ:
        pytest.skip("TARE_TEST_DATA is not set")
    return Path(os.environ["TARE_TEST_DATA"])
