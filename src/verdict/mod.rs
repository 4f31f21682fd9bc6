//! Gate results, and the one function that turns them into a verdict.

mod evidence;
mod gate;
mod outline;

use serde::{Deserialize, Serialize};

pub use evidence::{Claim, Evidence, Hold, Hunk};
pub use gate::{Finding, GateKind, GateResult, Level, Need, Obstacle, Outcome};

/// What the evidence shows, for one base and one head.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Verdict {
    Proven,
    Refuted,
    Unverified,
    Vacuous,
}

/// Decides the verdict. Nothing else in the program may produce one.
pub fn decide(gates: &[GateResult]) -> Verdict {
    if gates.iter().any(GateResult::refutes) {
        Verdict::Refuted
    } else if gates.iter().any(GateResult::leaves_unverified) {
        Verdict::Unverified
    } else if gates.iter().any(GateResult::proves) {
        Verdict::Proven
    } else {
        Verdict::Vacuous
    }
}

/// The gates that account for the verdict, in their own order.
pub fn deciding_gates(gates: &[GateResult]) -> Vec<&GateResult> {
    let gates_that = |test: fn(&GateResult) -> bool| gates.iter().filter(move |gate| test(gate));
    match decide(gates) {
        Verdict::Refuted => gates_that(GateResult::refutes).collect(),
        // The first gate that cannot be measured is why the later ones were not.
        Verdict::Unverified => gates_that(GateResult::leaves_unverified).take(1).collect(),
        Verdict::Proven => gates_that(GateResult::proves).collect(),
        Verdict::Vacuous if gates.iter().any(GateResult::should_have_proved) => {
            gates_that(GateResult::should_have_proved).collect()
        }
        Verdict::Vacuous => gates_that(|gate| gate.outcome == Outcome::Vacuous).collect(),
    }
}

/// Why the verdict is what it is: a sentence for each deciding gate.
pub fn reasons(gates: &[GateResult]) -> Vec<String> {
    match deciding_gates(gates).as_slice() {
        [] => vec!["No verifier passes with the change and fails without it.".to_owned()],
        deciding => {
            let mut reasons: Vec<_> = deciding.iter().map(|gate| gate.summary.clone()).collect();
            reasons.dedup();
            reasons
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    fn gate(kind: GateKind, outcome: Outcome) -> GateResult {
        GateResult::new("gate", kind, outcome, "why")
    }

    fn any_gate() -> impl Strategy<Value = GateResult> {
        use Outcome::{Failed, NotApplicable, Passed, Proves, Unmeasured, Vacuous};
        let kinds =
            <GateKind as strum::VariantNames>::VARIANTS.iter().map(|name| name.parse().unwrap());
        let outcomes = [Proves, Passed, Failed, Unmeasured, Vacuous, NotApplicable];
        let needs = [Need::Required, Need::Optional];
        (
            select(kinds.collect::<Vec<GateKind>>()),
            select(outcomes.to_vec()),
            select(needs.to_vec()),
        )
            .prop_map(|(kind, outcome, need)| GateResult { need, ..gate(kind, outcome) })
    }

    fn any_gates() -> impl Strategy<Value = Vec<GateResult>> {
        prop::collection::vec(any_gate(), 0..5)
    }

    #[test]
    fn no_evidence_is_not_a_pass() {
        assert_eq!(decide(&[]), Verdict::Vacuous);
        assert_eq!(decide(&[gate(GateKind::Verifier, Outcome::Passed)]), Verdict::Vacuous);
    }

    #[test]
    fn only_a_required_gate_that_could_not_run_withholds_the_proof() {
        let proof = gate(GateKind::Verifier, Outcome::Proves);
        let unmeasured = gate(GateKind::Reviewer, Outcome::Unmeasured);
        let optional = GateResult { need: Need::Optional, ..unmeasured.clone() };
        assert_eq!(decide(&[proof.clone(), unmeasured]), Verdict::Unverified);
        assert_eq!(decide(&[proof, optional]), Verdict::Proven);
    }

    #[test]
    fn a_gate_is_idle_only_if_it_had_nothing_to_check() {
        for (need, outcome, is_idle) in [
            (Need::Required, Outcome::NotApplicable, true),
            (Need::Optional, Outcome::Vacuous, true),
            (Need::Required, Outcome::Vacuous, false),
            (Need::Optional, Outcome::Failed, false),
        ] {
            let gate = GateResult { need, ..gate(GateKind::Verifier, outcome) };
            assert_eq!(gate.is_idle(), is_idle, "{gate:?}");
        }
    }

    #[test]
    fn an_optional_verifier_explains_a_vacuous_verdict_only_if_no_required_one_does() {
        let required = gate(GateKind::Verifier, Outcome::Vacuous);
        let optional = GateResult { need: Need::Optional, ..required.clone() };
        assert_eq!(deciding_gates(&[optional.clone(), required.clone()]), [&required]);
        assert_eq!(deciding_gates(std::slice::from_ref(&optional)), [&optional]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_gate_bars_a_proof_just_when_no_proof_would_outweigh_it(other in any_gate()) {
            let gates = [gate(GateKind::Verifier, Outcome::Proves), other];
            prop_assert_eq!(gates[1].bars_proof(), decide(&gates) != Verdict::Proven);
        }

        #[test]
        fn a_failure_refutes_whatever_else_passed(mut gates in any_gates(), other in any_gate()) {
            prop_assume!(other.kind <= GateKind::Scope);
            gates.push(GateResult { outcome: Outcome::Failed, ..other });
            prop_assert_eq!(decide(&gates), Verdict::Refuted);
        }

        #[test]
        fn a_deployment_or_a_person_changes_no_verdict(mut gates in any_gates(), other in any_gate()) {
            let verdict = decide(&gates);
            gates.extend([GateKind::Deployment, GateKind::Human].map(|kind| GateResult { kind, ..other.clone() }));
            prop_assert_eq!(decide(&gates), verdict);
        }

        #[test]
        fn a_stop_for_budget_or_liveness_withholds_a_proof_and_blames_no_patch(
            kind in select(vec![GateKind::Budget, GateKind::Liveness]),
            outcome in select(vec![Outcome::Failed, Outcome::Unmeasured]),
        ) {
            let gates = [gate(GateKind::Verifier, Outcome::Proves), gate(kind, outcome)];
            prop_assert_eq!(decide(&gates), Verdict::Unverified);
        }

        #[test]
        fn a_reviewer_can_veto_but_never_promote(mut gates in any_gates(), other in any_gate()) {
            prop_assume!(decide(&gates) != Verdict::Proven);
            gates.push(GateResult { kind: GateKind::Reviewer, ..other });
            prop_assert_ne!(decide(&gates), Verdict::Proven);
        }

        #[test]
        fn the_order_of_gates_does_not_matter(mut gates in any_gates()) {
            let verdict = decide(&gates);
            gates.reverse();
            prop_assert_eq!(decide(&gates), verdict);
        }

        #[test]
        fn every_verdict_has_a_reason(gates in any_gates()) {
            prop_assert!(!reasons(&gates).is_empty());
        }
    }
}
