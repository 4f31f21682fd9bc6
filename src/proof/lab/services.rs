//! Servers that the tests need. Every command has a network of its own, so each starts them anew.

use std::collections::BTreeMap;

use crate::config::Service;
use crate::proof::project::quote;

/// Shell commands that start `services` and wait until they are ready. If one never is, they exit
/// with 126, as for any command that could not run.
pub fn start(services: &BTreeMap<String, Service>) -> String {
    let start_one = |(name, Service { command, ready, timeout }): (&String, &Service)| {
        let (command, ready) = (quote(command), quote(ready));
        let (complaint, seconds) =
            (quote(&format!("the service {name} did not become ready")), timeout.0.as_secs());
        format!(
            r#"service=$(mktemp -d)
(sh -c {command} || : >"$service/failed") >"$service/log" 2>&1 </dev/null &
give_up=$(($(date +%s) + {seconds}))
until sh -c {ready} >/dev/null 2>&1; do
    if [ -e "$service/failed" ] || [ "$(date +%s)" -gt "$give_up" ]; then
        tail -n 20 "$service/log"; echo {complaint}; exit 126
    fi
    sleep 0.1
done
"#
        )
    };
    services.iter().map(start_one).collect()
}
