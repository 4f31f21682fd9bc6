task_class: docs
nodes:
  - { name: writer, type: implementer, model_lane: worker, prompt_ref: prompts/writer.md }
  - { name: links, type: verifier, verifier_ref: "builtin:links" }
  - { name: examples, type: verifier, verifier_ref: "builtin:examples" }
  - { name: criteria, type: verifier, verifier_ref: verifiers/criteria.py, optional: true }
  - { name: reviewer, type: reviewer }
  - { name: publisher, type: publisher }
  - { name: rollback, type: rollback }

edges:
  - { from: writer, to: links }
  - { from: writer, to: examples }
  - { from: writer, to: criteria }
  - { from: links, to: reviewer }
  - { from: examples, to: reviewer }
  - { from: criteria, to: reviewer }
  - { from: reviewer, to: publisher }
