task_class: research_synthesis
dependencies: false

nodes:
  - name: code
    type: researcher
    description: "What the repository itself shows: its code, tests, settings and pages."
  - name: sources
    type: researcher
    description: "What primary sources outside the repository say: standards, papers, manuals, other projects."
  - name: doubts
    type: researcher
    description: "The case against the answer that seems likeliest: exceptions, costs and contrary evidence."
  - { name: author, type: implementer, model_lane: worker, prompt_ref: prompts/author.md }
  - { name: links, type: verifier, verifier_ref: "builtin:links" }
  - { name: citations, type: verifier, verifier_ref: "builtin:citations" }
  - { name: reviewer, type: reviewer }
  - { name: publisher, type: publisher }
  - { name: rollback, type: rollback }

edges:
  - { from: code, to: author }
  - { from: sources, to: author }
  - { from: doubts, to: author }
  - { from: author, to: links }
  - { from: author, to: citations }
  - { from: links, to: reviewer }
  - { from: citations, to: reviewer }
  - { from: reviewer, to: publisher }
