task_class: ops_runbook
nodes:
  - name: system
    type: researcher
    description: "How the system is run: its scripts, settings, health checks and alerts, with their exact commands."
  - name: hazards
    type: researcher
    description: What could go wrong during the procedure, what cannot be undone, and how one would notice.
  - { name: author, type: implementer, model_lane: worker, prompt_ref: prompts/author.md }
  - { name: links, type: verifier, verifier_ref: "builtin:links" }
  - { name: steps, type: verifier, verifier_ref: verifiers/runbook.py }
  - { name: reviewer, type: reviewer }
  - { name: publisher, type: publisher }
  - { name: rollback, type: rollback }

edges:
  - { from: system, to: author }
  - { from: hazards, to: author }
  - { from: author, to: links }
  - { from: author, to: steps }
  - { from: links, to: reviewer }
  - { from: steps, to: reviewer }
  - { from: reviewer, to: publisher }
