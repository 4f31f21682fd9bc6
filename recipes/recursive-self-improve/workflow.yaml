task_class: recursive_self_improve
recursion: { max_depth: 1, max_children: 3 }

nodes:
  # Each starts from the last one's gain. One that is not proven is dropped.
  - { name: first, type: subgraph, recipe: ./round, optional: true }
  - { name: second, type: subgraph, recipe: ./round, optional: true }
  - { name: third, type: subgraph, recipe: ./round, optional: true }
  - { name: tests, type: verifier, verifier_ref: "builtin:refactor" }
  # Alone, so that nothing else competes for the processor.
  - { name: benchmark, type: verifier, verifier_ref: "builtin:benchmark", dispatch_mode: serial }
  - { name: publisher, type: publisher }
  - { name: rollback, type: rollback }

edges:
  - { from: first, to: second }
  - { from: second, to: third }
  - { from: third, to: tests }
  - { from: tests, to: benchmark }
  - { from: benchmark, to: publisher }
