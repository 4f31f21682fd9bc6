task_class: docs
expected_artifact: prose
# Nothing here runs the tests, so no code may come with the text.
allowed_paths: ["**/*.{md,mdx,markdown,rst,adoc,png,jpg,jpeg,gif,svg}", "{doc,docs}/**/*.txt", "**/{README,CHANGES,CHANGELOG,NEWS,INSTALL}{,.txt}"]
success_verifiers: ["builtin:links", "builtin:examples"]
failure_policy: request_changes
