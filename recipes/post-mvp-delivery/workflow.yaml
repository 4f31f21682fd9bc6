task_class: post_mvp_delivery
review_after_nodes: [options]

nodes:
  - name: users
    type: researcher
    description: What the product's users can and cannot do today, and where they would get stuck.
  - name: design
    type: researcher
    description: What the code makes easy to add, what it makes hard, and what its tests could show.
  - { name: options, type: researcher, model_lane: planner, prompt_ref: prompts/options.md }
  - { name: planner, type: planner }
  - { name: implementer, type: implementer, model_lane: worker }
  - { name: lint, type: verifier, verifier_ref: "builtin:lint" }
  - { name: typecheck, type: verifier, verifier_ref: "builtin:typecheck" }
  - { name: tests, type: verifier, verifier_ref: "builtin:tests" }
  - { name: reviewer, type: reviewer }
  - { name: publisher, type: publisher }
  - { name: rollback, type: rollback }

edges:
  - { from: users, to: options }
  - { from: design, to: options }
  - { from: options, to: planner }
  - { from: planner, to: implementer }
  - { from: implementer, to: lint }
  - { from: lint, to: typecheck }
  - { from: typecheck, to: tests }
  - { from: tests, to: reviewer }
  - { from: reviewer, to: publisher }
