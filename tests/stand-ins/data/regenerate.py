#!/usr/bin/env python3
"""Rebuild schemas.json and example-payloads.jsonl from GitHub's published packages."""

import json
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]

DATA = Path(__file__).parent

OPERATIONS = [
    "actions/download-job-logs-for-workflow-run",
    "apps/create-from-manifest",
    "apps/create-installation-access-token",
    "apps/get-authenticated",
    "apps/get-repo-installation",
    "apps/list-installation-repos-for-authenticated-user",
    "apps/list-installations",
    "apps/list-installations-for-authenticated-user",
    "apps/list-repos-accessible-to-installation",
    "checks/create",
    "checks/list-for-ref",
    "checks/list-suites-for-ref",
    "checks/update",
    "git/create-commit",
    "issues/create-comment",
    "issues/get",
    "issues/list-comments",
    "issues/list-events",
    "issues/list-for-repo",
    "issues/update-comment",
    "pulls/create",
    "pulls/get",
    "pulls/list",
    "pulls/list-review-comments",
    "pulls/list-reviews",
    "pulls/merge",
    "pulls/update",
    "repos/compare-commits",
    "repos/get",
    "repos/get-branch-rules",
    "repos/get-collaborator-permission-level",
    "repos/get-combined-status-for-ref",
    "users/get-authenticated",
]

WEBHOOKS = [
    "check_run.completed",
    "check_run.created",
    "check_run.requested_action",
    "check_run.rerequested",
    "issue_comment.created",
    "issue_comment.edited",
    "issues.closed",
    "issues.edited",
    "issues.labeled",
    "issues.opened",
    "issues.unlabeled",
    "merge_group.checks_requested",
    "pull_request.closed",
    "pull_request.converted_to_draft",
    "pull_request.edited",
    "pull_request.labeled",
    "pull_request.opened",
    "pull_request.ready_for_review",
    "pull_request.reopened",
    "pull_request.synchronize",
    "pull_request_review.submitted",
    "status",
]

EVENTS_WITH_EVERY_EXAMPLE = [
    "check_run",
    "check_suite",
    "issue_comment",
    "issues",
    "pull_request",
    "status",
]

EVENTS_WITH_ONE_EXAMPLE = [
    "create",
    "delete",
    "github_app_authorization",
    "installation",
    "installation_repositories",
    "label",
    "merge_group",
    "ping",
    "pull_request_review",
    "push",
    "repository",
    "star",
]

ANNOTATIONS = {"default", "deprecated", "description", "example", "examples", "title"}


def download(package: str, member: str) -> Any:
    """Parse one JSON file of an npm package."""
    with tempfile.TemporaryDirectory() as directory:
        command = ["npm", "pack", "--silent", package]
        name = subprocess.check_output(command, cwd=directory, text=True).strip()
        with tarfile.open(Path(directory, name)) as archive:
            file = archive.extractfile(f"package/{member}")
            if file is None:
                raise FileNotFoundError(f"{member} is not a file in {package}")
            return json.load(file)


@dataclass
class Description:
    """An OpenAPI document, and the named schemas reached in it so far."""

    prefix: str
    document: Json
    definitions: Json = field(default_factory=dict)

    def follow(self, node: Json) -> Json:
        if "$ref" not in node:
            return node
        target = self.document
        for step in node["$ref"].split("/")[1:]:
            target = target[step]
        return target

    def schema(self, node: Json) -> Json:
        """Turn an OpenAPI schema into plain JSON Schema, without its prose."""
        if "$ref" in node:
            name = f"{self.prefix}.{node['$ref'].rpartition('/')[2]}"
            if name not in self.definitions:
                self.definitions[name] = self.schema(self.follow(node))
            return {"$ref": name}

        plain: Json = {}
        for keyword, value in node.items():
            if keyword == "properties":
                plain[keyword] = {key: self.schema(sub) for key, sub in value.items()}
            elif keyword in {"allOf", "anyOf", "oneOf"}:
                plain[keyword] = [self.schema(sub) for sub in value]
            elif keyword in {"items", "additionalProperties"} and isinstance(
                value, dict
            ):
                plain[keyword] = self.schema(value)
            elif keyword not in ANNOTATIONS and not keyword.startswith("x-"):
                plain[keyword] = value
        return or_null(plain) if plain.pop("nullable", False) else plain

    def body(self, message: Json) -> Json | None:
        content = self.follow(message).get("content", {}).get("application/json")
        return self.schema(content["schema"]) if content else None

    def operation(self, operation_id: str) -> Json:
        method, path, operation = next(
            (method, path, operation)
            for path, methods in self.document["paths"].items()
            for method, operation in methods.items()
            if operation["operationId"] == operation_id
        )
        parameters = map(self.follow, operation.get("parameters", []))
        responses = operation["responses"].items()
        return {
            "method": method.upper(),
            "path": path,
            "query": [each["name"] for each in parameters if each["in"] == "query"],
            "request": self.body(operation.get("requestBody", {})),
            "responses": {
                status: body
                for status, response in responses
                if (body := self.body(response))
            },
        }

    def webhook(self, name: str) -> Json | None:
        key = name.replace(".", "-").replace("_", "-")
        return self.body(self.document["webhooks"][key]["post"]["requestBody"])


def or_null(schema: Json) -> Json:
    """Say OpenAPI 3.0's `nullable` in JSON Schema."""
    if "type" not in schema:
        return {"anyOf": [schema, {"type": "null"}]}
    widened = schema | {"type": [schema["type"], "null"]}
    if "enum" in schema and None not in schema["enum"]:
        widened["enum"] = [*schema["enum"], None]
    return widened


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def section(name: str, entries: Json) -> str:
    """One entry a line, so that a diff names what changed."""
    lines = ",\n".join(
        f"{compact(key)}:{compact(entries[key])}" for key in sorted(entries)
    )
    return f"{compact(name)}:{{\n{lines}\n}}"


def write_schemas() -> None:
    member = "generated/api.github.com.json"
    rest = Description("rest", download("@octokit/openapi@24.0.0", member))
    hooks = Description("webhook", download("@octokit/openapi-webhooks@12.1.0", member))
    sections = [
        section("operations", {name: rest.operation(name) for name in OPERATIONS}),
        section("webhooks", {name: hooks.webhook(name) for name in WEBHOOKS}),
        section("definitions", rest.definitions | hooks.definitions),
    ]
    (DATA / "schemas.json").write_text("{\n" + ",\n".join(sections) + "\n}\n")


def write_example_payloads() -> None:
    index = download("@octokit/webhooks-examples@7.6.1", "api.github.com/index.json")
    examples = {event["name"]: event["examples"] for event in index}
    chosen = [
        (event, each) for event in EVENTS_WITH_EVERY_EXAMPLE for each in examples[event]
    ]
    chosen += [(event, examples[event][0]) for event in EVENTS_WITH_ONE_EXAMPLE]
    (DATA / "example-payloads.jsonl").write_text(
        "".join(f"{compact(each)}\n" for each in chosen)
    )


if __name__ == "__main__":
    write_schemas()
    write_example_payloads()
