task_class: research_synthesis
expected_artifact: prose
allowed_paths: ["**/*.md"]
success_verifiers: ["builtin:citations"]
failure_policy: request_changes
