//! What stands behind a lesson, and the weight that follows from it.
//!
//! A lesson's counts are worked out from its evidence and from those runs' outcomes, and never added
//! to. So a run that is driven twice counts once, and a revert takes back what its run had shown.

use std::collections::BTreeSet;

use anyhow::Result;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use super::Memory;
use crate::store::{RunId, now};

const HALF_LIFE_MILLIS: f64 = 90.0 * 24.0 * 60.0 * 60.0 * 1000.0;
/// How many runs that went badly with a lesson are made up for by one that went well.
const MISSES_PER_HELP: i64 = 2;
/// A lesson is weighed by so many of the latest times that it was taught, and as many that it was given.
const MAX_EVIDENCE: i64 = 1_000;

/// Where a write to memory comes from.
#[derive(Clone, Copy)]
pub struct Provenance<'a> {
    pub run: &'a RunId,
    pub task: &'a str,
    pub node: &'a str,
    /// The provider, model and prompt, or the person.
    pub agent_version: &'a str,
}

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Kind {
    Taught,
    Given,
}

#[expect(clippy::cast_precision_loss, reason = "milliseconds fit in 52 bits")]
pub(super) fn weight(standing: i64) -> f64 {
    ((standing - now()) as f64 / HALF_LIFE_MILLIS).exp2()
}

/// Repetition raises the weight, and each miss that is not made up for halves it.
#[expect(clippy::cast_precision_loss, clippy::cast_possible_truncation, reason = "small counts")]
fn standing(confirmed_at: i64, seen: i64, helped: i64, missed: i64) -> i64 {
    if seen == 0 {
        return 0;
    }
    let halvings = (missed - MISSES_PER_HELP * helped).max(0) as f64;
    let doublings = (1.0 + (seen as f64).log2()).log2();
    confirmed_at + ((doublings - halvings) * HALF_LIFE_MILLIS) as i64
}

/// For `DISTINCT`, SQLite would pick an index that saves it a sort and has it read every run's rows.
fn distinct(rows: &[AnyRow]) -> sqlx::Result<BTreeSet<String>> {
    rows.iter().map(|row| row.try_get(0)).collect()
}

impl Memory<'_> {
    /// Records that a node got each of these lessons.
    pub async fn note_given(&self, given: &[(&str, Provenance<'_>)]) -> Result<()> {
        if given.is_empty() {
            return Ok(());
        }
        let mut writing = self.begin().await?;
        for (id, source) in given {
            let mark = format!("{}/{id}", source.node);
            self.note(&mut writing, id, &mark, Kind::Given, *source).await?;
        }
        Ok(writing.commit().await?)
    }

    /// The runs that taught the lesson `id`.
    pub async fn teachers_of(&self, id: &str) -> Result<Vec<RunId>> {
        let query = self.query(
            "SELECT run_id FROM memory_evidence WHERE repository = $1 AND entry_id = $2 AND kind = 'taught'",
        );
        let rows = query.bind(id).fetch_all(&self.store.pool).await?;
        distinct(&rows)?.iter().map(|run| run.parse()).collect()
    }

    /// False if it was noted before.
    pub(super) async fn note(
        &self,
        writing: &mut AnyConnection,
        id: &str,
        mark: &str,
        kind: Kind,
        source: Provenance<'_>,
    ) -> Result<bool> {
        let insert = self.query(
            "INSERT INTO memory_evidence
                 (repository, run_id, mark, entry_id, kind, task_id, node_id, agent_version_id, updated_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING",
        );
        let insert = insert
            .bind(source.run.as_str())
            .bind(mark)
            .bind(id)
            .bind(<&str>::from(kind))
            .bind(source.task)
            .bind(source.node)
            .bind(source.agent_version)
            .bind(now());
        Ok(insert.execute(writing).await?.rows_affected() > 0)
    }

    /// Weighs again each lesson that `run` taught or was given.
    pub(super) async fn recount_run(&self, writing: &mut AnyConnection, run: &str) -> Result<()> {
        let query = self
            .query("SELECT entry_id FROM memory_evidence WHERE repository = $1 AND run_id = $2");
        for id in distinct(&query.bind(run).fetch_all(&mut *writing).await?)? {
            self.recount(writing, &id).await?;
        }
        Ok(())
    }

    /// A technique from a patch that people refused is no longer seen. A preference is about what
    /// people accept, so only they can say whether it helped.
    pub(super) async fn recount(&self, writing: &mut AnyConnection, id: &str) -> Result<()> {
        let tally = self.query(
            "SELECT COUNT(DISTINCT CASE WHEN bearing = 'seen' THEN run_id END) AS seen,
                    COUNT(DISTINCT CASE WHEN bearing = 'helped' THEN run_id END) AS helped,
                    COUNT(DISTINCT CASE WHEN bearing = 'missed' THEN run_id END) AS missed,
                    COALESCE(MAX(CASE WHEN bearing IN ('seen', 'helped') THEN updated_at END), 0) AS confirmed_at
             FROM (
                 SELECT latest.run_id, latest.updated_at, CASE
                     WHEN kind = 'taught' AND fate IN ('rejected', 'reverted')
                          AND namespace IN ('task', 'artifact', 'recovery') THEN ''
                     WHEN kind = 'taught' THEN 'seen'
                     WHEN fate IN ('rejected', 'reverted') THEN 'missed'
                     WHEN namespace = 'user_preference' THEN CASE WHEN fate = 'merged' THEN 'helped' ELSE '' END
                     WHEN is_success = 1 THEN 'helped'
                     WHEN verdict <> 'UNVERIFIED' THEN 'missed'
                     ELSE '' END AS bearing
                 FROM (
                     SELECT * FROM (SELECT run_id, kind, updated_at FROM memory_evidence
                                    WHERE repository = $1 AND entry_id = $2 AND kind = 'taught'
                                    ORDER BY updated_at DESC, run_id DESC LIMIT $3) taught
                     UNION ALL
                     SELECT * FROM (SELECT run_id, kind, updated_at FROM memory_evidence
                                    WHERE repository = $1 AND entry_id = $2 AND kind = 'given'
                                    ORDER BY updated_at DESC, run_id DESC LIMIT $3) given
                 ) latest
                 JOIN memory_entries entry ON entry.repository = $1 AND entry.id = $2
                 LEFT JOIN run_outcomes outcome ON outcome.repository = $1 AND outcome.run_id = latest.run_id
             ) bearings",
        );
        let row = tally.bind(id).bind(MAX_EVIDENCE).fetch_one(&mut *writing).await?;
        let (seen, helped, missed) =
            (row.try_get("seen")?, row.try_get("helped")?, row.try_get("missed")?);
        let standing = standing(row.try_get("confirmed_at")?, seen, helped, missed);
        let update = self.query(
            "UPDATE memory_entries SET seen = $3, helped = $4, missed = $5, standing = $6, updated_at = $7
             WHERE repository = $1 AND id = $2 AND text <> ''
               AND (seen <> $3 OR helped <> $4 OR missed <> $5 OR standing <> $6)",
        );
        let update = update.bind(id).bind(seen).bind(helped).bind(missed).bind(standing);
        update.bind(now()).execute(&mut *writing).await?;
        // An earlier run may uphold the lesson, but its detail is the last teacher's alone.
        let withdraw = self.query(
            "UPDATE memory_entries SET detail = '', updated_at = $3
             WHERE repository = $1 AND id = $2 AND detail <> '' AND namespace IN ('task', 'artifact', 'recovery')
               AND EXISTS (SELECT 1 FROM run_outcomes outcome WHERE outcome.repository = $1
                           AND outcome.run_id = memory_entries.run_id AND fate IN ('rejected', 'reverted'))",
        );
        withdraw.bind(id).bind(now()).execute(writing).await?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weight_grows_with_repetition_and_halves_with_age_and_with_misses() {
        let half_life = 90 * 24 * 60 * 60 * 1000;
        for (age, seen, helped, missed, expected) in [
            (0, 1, 0, 0, 1.0),
            (0, 2, 0, 0, 2.0),
            (half_life, 1, 0, 0, 0.5),
            (0, 1, 0, 3, 0.125),
            (0, 1, 1, 3, 0.5),
            (0, 0, 5, 0, 0.0),
        ] {
            let weight = weight(standing(now() - age, seen, helped, missed));
            assert!((weight - expected).abs() < 0.001, "{weight}, not {expected}");
        }
    }
}
