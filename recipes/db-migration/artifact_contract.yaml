task_class: db_migration
expected_artifact: patch
# Nothing here runs the tests, so no code may come with the migration.
allowed_paths: ["**/*.{sql,md}"]
success_verifiers: [verifiers/rehearse.py]
failure_policy: request_changes
