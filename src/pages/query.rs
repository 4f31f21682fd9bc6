//! What the list is asked for, in the query of its address.

use std::str::FromStr;

use anyhow::Result;
use serde::Serialize;
use url::form_urlencoded;

use crate::event::Status;
use crate::fault::bad_input;
use crate::store::Cursor;
use crate::text::one_line;
use crate::verdict::Verdict;

const DEFAULT_DAYS: u16 = 30;
const MAX_DAYS: u16 = 366;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ListQuery {
    pub(super) repository: Option<String>,
    pub(super) verdict: Option<Verdict>,
    pub(super) status: Option<Status>,
    pub(super) recipe: Option<String>,
    /// Of an issue or a pull request.
    pub(super) number: Option<i64>,
    /// How many days the charts cover, today included.
    pub(super) days: u16,
    #[serde(skip)]
    pub(super) before: Option<Cursor>,
}

impl FromStr for ListQuery {
    type Err = anyhow::Error;

    /// An empty value is no filter, since that is what a form sends.
    fn from_str(text: &str) -> Result<Self> {
        let mut query = Self {
            repository: None,
            verdict: None,
            status: None,
            recipe: None,
            number: None,
            days: DEFAULT_DAYS,
            before: None,
        };
        for (name, value) in form_urlencoded::parse(text.as_bytes()) {
            let value = one_line(&value, 200);
            let not = |wanted: &str| bad_input!("`{name}` must be {wanted}, not `{value}`.");
            match &*name {
                _ if value.is_empty() => {}
                "repository" => query.repository = Some(value),
                "recipe" => query.recipe = Some(value),
                "verdict" => {
                    let wanted = |_| not("PROVEN, REFUTED, VACUOUS or UNVERIFIED");
                    query.verdict = Some(value.to_uppercase().parse().map_err(wanted)?);
                }
                "status" => {
                    let wanted = |_| not("a run's status, such as `running` or `waiting`");
                    query.status = Some(value.to_lowercase().parse().map_err(wanted)?);
                }
                "number" => {
                    let wanted = |_| not("that of an issue or a pull request");
                    query.number = Some(value.trim_start_matches('#').parse().map_err(wanted)?);
                }
                "days" => {
                    let days = value.parse().ok().filter(|days| (1..=MAX_DAYS).contains(days));
                    query.days = days.ok_or_else(|| not(&format!("from 1 to {MAX_DAYS}")))?;
                }
                "before" => {
                    let wanted = |_| not("as the link to older runs has it");
                    query.before = Some(value.parse().map_err(wanted)?);
                }
                // Mail and chat programs add parameters of their own to links.
                _ => {}
            }
        }
        Ok(query)
    }
}

impl std::fmt::Display for ListQuery {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let pairs = [
            ("repository", self.repository.clone()),
            ("verdict", self.verdict.map(|it| it.to_string())),
            ("status", self.status.map(|it| it.to_string())),
            ("recipe", self.recipe.clone()),
            ("number", self.number.map(|it| it.to_string())),
            ("days", (self.days != DEFAULT_DAYS).then(|| self.days.to_string())),
            ("before", self.before.as_ref().map(Cursor::to_string)),
        ];
        let given = pairs.into_iter().filter_map(|(name, value)| Some((name, value?)));
        f.write_str(&form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_query_is_read_as_people_type_it() {
        let query: ListQuery = "verdict=proven&status=&number=+%2312&utm=x".parse().unwrap();
        assert_eq!(query.to_string(), "verdict=PROVEN&number=12");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_query_is_refused_or_survives_being_put_in_a_link(
            text in "((repository|recipe|verdict|number|days|before)=(proven|7|1\\.a|%00|%26|\\PC{0,4})&){0,4}",
        ) {
            match text.parse::<ListQuery>() {
                Ok(query) => prop_assert_eq!(query.to_string().parse::<ListQuery>().unwrap(), query),
                Err(error) => prop_assert!(crate::fault::is_bad_input(&error)),
            }
        }
    }
}
