"""Calls a function with each list of arguments, and prints the answers as one line of JSON."""

import importlib
import json
import sys

request = json.loads(sys.argv[1])
function = getattr(importlib.import_module(request["module"]), request["function"])
answers: "list[dict[str, object]]" = []
for call in request["calls"]:
    try:
        first, *rest = call["arguments"]
        for _ in range(call["times"]):
            first = function(first, *rest)
        answers.append(
            {"value": json.loads(json.dumps(first, default=repr, allow_nan=False))}
        )
    except Exception as error:  # noqa: BLE001 - any failure is the function's answer
        answers.append({"error": repr(error)})
print("\n" + request["mark"] + json.dumps(answers))
