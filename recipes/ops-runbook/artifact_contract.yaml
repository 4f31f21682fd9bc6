task_class: ops_runbook
expected_artifact: prose
allowed_paths: ["**/*.md"]
success_verifiers: [verifiers/runbook.py]
failure_policy: request_changes
