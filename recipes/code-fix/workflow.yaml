task_class: code_fix
delivery: merge

nodes:
  - { name: planner, type: planner, model_lane: planner, prompt_ref: prompts/planner.md }
  - { name: reproducer, type: researcher, model_lane: reproducer, writes: reproduction }
  - { name: implementer, type: implementer, model_lane: worker, prompt_ref: prompts/implementer.md }
  # Cheap checks come first, since the first failure ends the round.
  - { name: lint, type: verifier, verifier_ref: "builtin:lint" }
  - { name: typecheck, type: verifier, verifier_ref: "builtin:typecheck" }
  - { name: variations, type: researcher, model_lane: reproducer, writes: variations }
  - { name: tests, type: verifier, verifier_ref: "builtin:tests" }
  - { name: plan, type: verifier, verifier_ref: "builtin:plan", optional: true }
  - { name: metamorphic, type: verifier, verifier_ref: "builtin:metamorphic", optional: true }
  - { name: reviewer, type: reviewer, model_lane: reviewer, prompt_ref: prompts/reviewer.md }
  - { name: publisher, type: publisher }
  - { name: rollback, type: rollback }

edges:
  - { from: planner, to: reproducer }
  - { from: reproducer, to: implementer }
  - { from: implementer, to: lint }
  - { from: lint, to: typecheck }
  - { from: typecheck, to: variations }
  - { from: variations, to: tests }
  - { from: tests, to: plan }
  - { from: plan, to: metamorphic }
  - { from: metamorphic, to: reviewer }
  - { from: reviewer, to: publisher }

  # These share the implementer's two further rounds.
  - { from: lint, to: implementer, edge_type: retries, max_rounds: 2 }
  - { from: typecheck, to: implementer, edge_type: retries, max_rounds: 2 }
  - { from: tests, to: implementer, edge_type: retries, max_rounds: 2 }
  - { from: plan, to: implementer, edge_type: retries, max_rounds: 2 }
  - { from: metamorphic, to: implementer, edge_type: retries, max_rounds: 2 }
  - { from: reviewer, to: implementer, edge_type: retries, max_rounds: 2 }

  - { from: tests, to: rollback, edge_type: escalates_to }
  - { from: reviewer, to: rollback, edge_type: escalates_to }
