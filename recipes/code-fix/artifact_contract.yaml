task_class: code_fix
expected_artifact: patch
success_verifiers: ["builtin:typecheck", "builtin:lint", "builtin:tests"]
