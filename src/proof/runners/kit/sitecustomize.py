"""Attaches the reporters when a test runner is imported, and otherwise stays out of the way."""

from __future__ import annotations

import os
import sys


class RunnerWatch:
    """An import finder that finds nothing; it only notices what is being imported."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if "MINI_ORK_EVENTS" not in os.environ:
            return
        if name == "_pytest":
            others = os.environ.get("PYTEST_PLUGINS")
            os.environ["PYTEST_PLUGINS"] = "mini_ork_pytest" + (
                f",{others}" if others else ""
            )
        elif name == "unittest.main":
            __import__("mini_ork_unittest")


def run_shadowed_module() -> None:
    """Distributions and virtual environments may have a `sitecustomize` of their own."""
    here = os.path.dirname(__file__)
    for folder in sys.path:
        file = os.path.join(folder, "sitecustomize.py")
        if folder != here and os.path.isfile(file):
            __import__("runpy").run_path(file, run_name="sitecustomize")
            return


sys.meta_path.insert(0, RunnerWatch)
run_shadowed_module()
