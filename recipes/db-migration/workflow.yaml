task_class: db_migration
dependencies: false

gates:
  deployment_gate: { probes: [verifiers/running_code.py] }

nodes:
  - name: data
    type: researcher
    description: The schema as the migrations leave it, how they are named, and the odd rows that it allows.
  - name: callers
    type: researcher
    description: The code that reads and writes the tables concerned, and what would break it.
  - name: author
    type: implementer
    model_lane: worker
    prompt_ref: prompts/author.md
    outputs: { rows: rows.sql }
  - { name: rehearsal, type: verifier, verifier_ref: verifiers/rehearse.py, inputs: [rows] }
  - { name: reviewer, type: reviewer }
  - { name: publisher, type: publisher }
  - { name: rollback, type: rollback }

edges:
  - { from: data, to: author }
  - { from: callers, to: author }
  - { from: author, to: rehearsal, from_output: rows, to_input: rows }
  - { from: rehearsal, to: reviewer }
  - { from: reviewer, to: publisher }
