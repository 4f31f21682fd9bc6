max_self_correction_iterations: 1

nodes:
  - { name: optimiser, type: implementer, model_lane: worker, prompt_ref: prompts/optimiser.md, edits: source }
  - { name: tests, type: verifier, verifier_ref: "builtin:refactor" }
  - { name: benchmark, type: verifier, verifier_ref: "builtin:benchmark", dispatch_mode: serial }
  - { name: reviewer, type: reviewer }

edges:
  - { from: optimiser, to: tests }
  - { from: tests, to: benchmark }
  - { from: benchmark, to: reviewer }
