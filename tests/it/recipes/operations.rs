//! `ops-runbook`

use insta::assert_snapshot;

use super::{outcome, write};
use crate::support::Workshop;

const RUNBOOK: &str = r#"# Pausing the worker

## 1. Look

```sh read
# It's "running" if all is well.
state=$(sh worker.sh status) && [ "$state" = running ] 2>&1 | cat
```

## 2. Pause

```sh change
sh worker.sh pause
```

```sh check
if sh worker.sh status | grep -q paused; then echo ok; fi
```

```sh undo
sh worker.sh resume
```
"#;

#[test]
fn a_runbook_is_proven_if_its_commands_exist_its_reads_run_and_its_changes_can_be_undone() {
    let shop = Workshop::probing("ops-runbook", "pause-the-worker");
    let outcomes = [
        ("", ""),
        ("sh worker.sh resume", "true"),
        ("```sh undo", "```text"),
        ("sh worker.sh pause", "./scripts/pause.sh"),
        ("sh worker.sh pause", "kill <pid>"),
        ("$(sh worker.sh status)", "$(sh worker.sh state)"),
        ("state=", "sh worker.sh pause; exit; state="),
        ("sh worker.sh pause", "workerctl pause"),
    ]
    .map(|(old, new)| {
        outcome(&shop, "ops-runbook", &write("docs/pause.md", &RUNBOOK.replace(old, new)))
    });
    assert_snapshot!(outcomes.join("\n"), @"
    PROVEN `verifiers/runbook.py` fails without the change and passes with it: of 4 blocks, all parse and name commands that exist, 1 that only read ran, and 1 that change something have a check and an undo. Not run: any change, check, undo or remote step.
    REFUTED `verifiers/runbook.py` exited with 1: docs/pause.md:20: it does nothing.
    REFUTED `verifiers/runbook.py` exited with 1: docs/pause.md:12: this step changes something, and has no undo.
    REFUTED `verifiers/runbook.py` exited with 1: docs/pause.md:12: the repository has no ./scripts/pause.sh.
    REFUTED `verifiers/runbook.py` exited with 1: docs/pause.md:12: it does not parse: line 1: syntax error near unexpected token `newline'.
    REFUTED `verifiers/runbook.py` exited with 1: docs/pause.md:5: it exits with 2: usage: worker.sh status|pause|resume.
    REFUTED `verifiers/runbook.py` exited with 1: docs/pause.md:5: it is meant to only read, and changes paused.
    UNVERIFIED `verifiers/runbook.py` could not run: it exited with 127: the runbook uses workerctl, which the sandbox does not have.
    ");
}
