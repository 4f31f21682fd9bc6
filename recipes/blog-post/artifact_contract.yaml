task_class: blog_post
expected_artifact: prose
allowed_paths: ["**/*.{md,mdx,png,jpg,jpeg,gif,svg}"]
success_verifiers: ["builtin:samples", "builtin:citations"]
failure_policy: request_changes
