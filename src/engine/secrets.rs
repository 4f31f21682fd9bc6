//! Recognising credentials by their value, or by the forms that their issuers give them.

use std::sync::LazyLock;

use regex::RegexSet;

pub const OURS: &str = "one of the operator's secrets";

const FORMS: &[(&str, &str)] = &[
    ("a private key", r"-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\\n|\s*$)"),
    ("a GitHub token", r"\b(gh[pousr]_[A-Za-z0-9._-]{36,}|github_pat_\w{60,})"),
    ("a model API key", r"\bsk-(ant-|proj-)[\w-]{32,}|\bsk-[A-Za-z0-9]{48}\b"),
    ("an AWS access key", r"\b(AKIA|ASIA)[A-Z2-7]{16}\b"),
    ("a Google API key", r"\bAIza[\w-]{35}\b"),
    ("a Slack token", r"\bxox[abps]-\d{8,}-[\w-]{10,}"),
    ("a package registry token", r"\bnpm_[A-Za-z0-9]{36}\b|\bpypi-AgE[\w-]{50,}"),
];

static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSet::new(FORMS.iter().map(|(_, form)| format!("(?-u){form}"))).expect("valid patterns")
});

/// The kind of secret in `line`. The secret itself is never repeated.
pub fn kind_in(line: &str) -> Option<&'static str> {
    let by_form = || PATTERNS.matches(line).iter().next().map(|index| FORMS[index].0);
    crate::secrets::is_in(line).then_some(OURS).or_else(by_form)
}

#[cfg(test)]
mod tests {
    use super::kind_in;

    #[test]
    fn a_token_is_recognised_and_talk_of_one_is_not() {
        assert_eq!(kind_in(&format!("token = 'ghp_{}'", "a1".repeat(18))), Some("a GitHub token"));
        assert_eq!(kind_in("tokens start with ghp_ or sk-ant-"), None);
        assert_eq!(kind_in(r#"if pem.startswith("-----BEGIN PRIVATE KEY-----"):"#), None);
    }
}
