task_class: code_fix
success_verifiers: ["builtin:typecheck", "builtin:lint", "builtin:tests"]
