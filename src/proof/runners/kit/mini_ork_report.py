"""Writes test events for the judge, and knows which tests it wants."""

from __future__ import annotations

import json
import os

MAX_DETAIL = 3000


class Report:
    def __init__(self, runner: str) -> None:
        self.runner = runner
        self.root = os.environ["MINI_ORK_ROOT"]
        # Taken out of the environment, so that a runner started by a test reports nothing.
        self.events = os.open(
            os.environ.pop("MINI_ORK_EVENTS"), os.O_WRONLY | os.O_APPEND
        )
        with open(os.environ["MINI_ORK_SELECTION"], encoding="utf-8") as file:
            self.selection: dict[str, set[str]] | None = json.load(
                file, object_hook=lambda groups: {it: set(groups[it]) for it in groups}
            )
        self.paths = {
            group.rsplit("/", depth)[0]
            for group in self.selection or ()
            for depth in range(group.count("/") + 1)
        }
        # Tests replace such functions with mocks.
        self.write, self.encode = os.write, json.JSONEncoder().encode
        self.emit("ready")

    def emit(
        self, event: str, group: str = "", name: str = "", detail: str = ""
    ) -> None:
        fields = {"runner": self.runner, "event": event, "group": group, "name": name}
        line = self.encode({**fields, "detail": detail[-MAX_DETAIL:]})
        self.write(self.events, f"{line}\n".encode())

    def group(self, file: str) -> str:
        return file.partition(f"{self.root}/")[2] or file

    def wants(self, group: str, name: str) -> bool:
        if self.selection is None:
            return True
        names = self.selection.get(group, set())
        return not names.isdisjoint({"", name, name.partition("[")[0]})

    def wants_anything_in(self, path: str) -> bool:
        return self.selection is None or self.group(path) in self.paths


def claim(runner: str) -> Report | None:
    """The report, for the outermost runner only."""
    return Report(runner) if "MINI_ORK_EVENTS" in os.environ else None
