task_class: blog_post
nodes:
  - name: facts
    type: researcher
    description: The facts that the post needs, and one example that really runs.
  - name: readers
    type: researcher
    description: Who will read it, what they would doubt, and how this repository's earlier posts sound.
  - { name: author, type: implementer, model_lane: worker, prompt_ref: prompts/author.md, gates: [shape] }
  - { name: links, type: verifier, verifier_ref: "builtin:links" }
  - { name: samples, type: verifier, verifier_ref: "builtin:samples" }
  - { name: citations, type: verifier, verifier_ref: "builtin:citations" }
  - { name: reviewer, type: reviewer }
  - { name: publisher, type: publisher }
  - { name: rollback, type: rollback }

edges:
  - { from: facts, to: author }
  - { from: readers, to: author }
  - { from: author, to: links }
  - { from: author, to: samples }
  - { from: author, to: citations }
  - { from: links, to: reviewer }
  - { from: samples, to: reviewer }
  - { from: citations, to: reviewer }
  - { from: reviewer, to: publisher }
