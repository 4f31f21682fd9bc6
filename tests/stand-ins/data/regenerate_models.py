#!/usr/bin/env python3
"""Rebuild models/*.json from the request types in the model makers' own packages.

Run it where these are installed:
pip install anthropic==2.25.0 openai==3.77.0 google-api-python-client==2.204.1
"""

import importlib
import importlib.resources
import json
import re
import types
import typing
from collections import abc
from pathlib import Path
from typing import Any

Json = dict[str, Any]

MODELS = Path(__file__).parent / "models"

TYPED_DICTS = {
    "anthropic": "anthropic.types.message_create_params.MessageCreateParamsNonStreaming",
    "openai-chat": "openai.types.chat.completion_create_params.CompletionCreateParamsNonStreaming",
    "openai-responses": "openai.types.responses.response_create_params.ResponseCreateParamsNonStreaming",
}

SCALARS = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    type(None): "null",
}


def reference(name: str) -> Json:
    return {"$ref": f"#/$defs/{name}"}


def closed(properties: Json, required: list[str]) -> Json:
    """An object that refuses unknown properties, so that a misspelt one shows."""
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }


def of_annotation(hint: Any, definitions: Json) -> Json:
    """The schema of a type in a generated client library."""
    hint = getattr(hint, "__value__", hint)
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in {typing.Required, typing.Annotated}:
        return of_annotation(arguments[0], definitions)
    if origin in {typing.Union, types.UnionType}:
        return {"anyOf": [of_annotation(each, definitions) for each in arguments]}
    if origin is typing.Literal:
        return {"enum": list(arguments)}
    if origin in {dict, abc.Mapping}:
        return {"type": "object"}
    if origin is not None:
        return {"type": "array", "items": of_annotation(arguments[0], definitions)}
    if hint in SCALARS:
        return {"type": SCALARS[hint]}
    if hint is object:
        return {}
    if not hasattr(hint, "__required_keys__"):
        # A file or a response object, which the library turns into one of the other choices.
        return {"not": {}}

    name = f"{hint.__module__.rpartition('.')[2]}.{hint.__name__}"
    if name not in definitions:
        definitions[name] = {}
        fields = typing.get_type_hints(hint, include_extras=True)
        definitions[name] = closed(
            {key: of_annotation(each, definitions) for key, each in fields.items()},
            [k for k, v in fields.items() if typing.get_origin(v) is typing.Required],
        )
    return reference(name)


def of_discovery(node: Json, schemas: Json, definitions: Json) -> Json:
    """The schema of a node in one of Google's discovery documents."""
    if "$ref" in node:
        name = node["$ref"]
        if name not in definitions:
            definitions[name] = {}
            definitions[name] = of_discovery(schemas[name], schemas, definitions)
        return reference(name)
    if "properties" in node:
        # Protocol Buffers' JSON takes each field under two names.
        return closed(
            {
                spelling: of_discovery(each, schemas, definitions)
                for key, each in node["properties"].items()
                for spelling in (key, re.sub("[A-Z]", r"_\g<0>", key).lower())
            },
            [],
        )
    if "items" in node:
        items = of_discovery(node["items"], schemas, definitions)
        return {"type": "array", "items": items}
    if "enum" in node:
        return {"enum": node["enum"]}
    return {} if node["type"] == "any" else {"type": node["type"]}


def write(name: str, root: Json, definitions: Json) -> None:
    """One definition a line, so that a diff names what changed."""
    lines = ",\n".join(
        f"{json.dumps(key)}:{json.dumps(definitions[key], separators=(',', ':'))}"
        for key in sorted(definitions)
    )
    text = f'{{"$ref":{json.dumps(root["$ref"])},"$defs":{{\n{lines}\n}}}}\n'
    MODELS.mkdir(exist_ok=True)
    (MODELS / f"{name}.json").write_text(text)


def main() -> None:
    definitions: Json
    for name, path in TYPED_DICTS.items():
        module, _, attribute = path.rpartition(".")
        request, definitions = getattr(importlib.import_module(module), attribute), {}
        write(name, of_annotation(request, definitions), definitions)

    package = importlib.resources.files("googleapiclient")
    document = package.joinpath("discovery_cache/documents/aiplatform.v1.json")
    schemas, definitions = json.loads(document.read_text())["schemas"], {}
    root = {"$ref": "GoogleCloudAiplatformV1GenerateContentRequest"}
    write("gemini", of_discovery(root, schemas, definitions), definitions)


if __name__ == "__main__":
    main()
