task_class: bdd_first_delivery
nodes:
  - { name: specifier, type: implementer, model_lane: planner, prompt_ref: prompts/specifier.md, edits: tests, seals: true }
  - { name: implementer, type: implementer, model_lane: worker, edits: source }
  - { name: lint, type: verifier, verifier_ref: "builtin:lint" }
  - { name: typecheck, type: verifier, verifier_ref: "builtin:typecheck" }
  - { name: scenarios, type: verifier, verifier_ref: "builtin:scenarios" }
  - { name: reviewer, type: reviewer }
  - { name: publisher, type: publisher }
  - { name: rollback, type: rollback }

edges:
  - { from: specifier, to: implementer }
  - { from: implementer, to: lint }
  - { from: lint, to: typecheck }
  - { from: typecheck, to: scenarios }
  - { from: scenarios, to: reviewer }
  - { from: reviewer, to: publisher }

  # A scenario that shows nothing is the specifier's to mend, and one that fails the implementer's.
  - from: scenarios
    to: specifier
    edge_type: retries
    max_rounds: 1
    condition: { pointer: /outcome, match: { const: vacuous } }
  - from: scenarios
    to: implementer
    edge_type: retries
    condition: { pointer: /outcome, match: { const: vacuous }, negate: true }
  - { from: lint, to: implementer, edge_type: retries }
  - { from: typecheck, to: implementer, edge_type: retries }
  - { from: reviewer, to: implementer, edge_type: retries }
