task_class: bdd_first_delivery
expected_artifact: patch
success_verifiers: ["builtin:typecheck", "builtin:lint", "builtin:scenarios"]
