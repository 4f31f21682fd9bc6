task_class: ui_audit
expected_artifact: prose
# The pages themselves stay as they are, so that no finding can be planted.
allowed_paths: ["**/audits/**/*.{md,png}"]
success_verifiers: [tools/reproduce.py]
failure_policy: request_changes
