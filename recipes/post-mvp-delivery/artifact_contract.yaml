task_class: post_mvp_delivery
expected_artifact: patch
success_verifiers: ["builtin:typecheck", "builtin:lint", "builtin:tests"]
failure_policy: request_changes
