task_class: recursive_self_improve
expected_artifact: patch
success_verifiers: ["builtin:refactor", "builtin:benchmark"]
