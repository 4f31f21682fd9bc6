task_class: ui_audit
requires:
  - name: Chromium
    check: python3 "$MINI_ORK_TOOLS/scan_page.py" --has chromium
    install: Install it (`apt-get install chromium`), and resume the run.
  - name: axe-core
    check: python3 "$MINI_ORK_TOOLS/scan_page.py" --has axe
    install: Install it (`npm install -g axe-core`, or as a dependency of the repository), and resume the run.

nodes:
  - name: pages
    type: researcher
    description: Which pages the kickoff means, as HTML files or as URLs of the repository's services, and which source file makes each.
  - { name: auditor, type: implementer, model_lane: worker, prompt_ref: prompts/auditor.md }
  - { name: links, type: verifier, verifier_ref: "builtin:links" }
  - { name: browser, type: verifier, verifier_ref: tools/reproduce.py }
  - { name: reviewer, type: reviewer }
  - { name: publisher, type: publisher }
  - { name: rollback, type: rollback }

edges:
  - { from: pages, to: auditor }
  - { from: auditor, to: links }
  - { from: auditor, to: browser }
  - { from: links, to: reviewer }
  - { from: browser, to: reviewer }
  - { from: reviewer, to: publisher }
