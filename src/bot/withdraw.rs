//! Taking the label off, or closing the issue, cancels its run. Either may reach us out of order.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::start::{Wish, is_under_way};
use super::{Arrival, Place};
use crate::github::Issue;
use crate::store::{Choice, Decision, RunId};

/// What started a run.
#[derive(Serialize, Deserialize)]
struct Origin {
    label: Option<String>,
    at: Timestamp,
}

pub async fn note_origin(place: &Place, run: &RunId, wish: &Wish<'_>) -> Result<()> {
    let origin = Origin { label: wish.label.map(str::to_lowercase), at: wish.at };
    place.store.remember(&format!("{run}/origin"), &origin).await
}

/// With no `label`, the issue was closed.
pub async fn on_withdrawal(
    place: &Place,
    arrival: &Arrival<'_>,
    issue: &Issue,
    label: Option<&str>,
) -> Result<()> {
    let (at, store) = (issue.updated_at.unwrap_or(arrival.received_at), &place.store);
    let slot = slot(place, issue.number, label);
    if arrival.is_twin(place, &slot, at).await? {
        return Ok(());
    }
    store.remember(&slot, &store.recall(&slot).await?.max(Some(at))).await?;

    let Some(run) = store.runs_on(place.id(), issue.number).await?.into_iter().next() else {
        return Ok(());
    };
    let origin: Option<Origin> = store.recall(&format!("{}/origin", run.run)).await?;
    let is_of_this_run = origin.is_none_or(|origin| {
        origin.at <= at && label.is_none_or(|label| origin.label == Some(label.to_lowercase()))
    });
    if !is_of_this_run || !is_under_way(place, &run).await? {
        return Ok(());
    }
    // A merge closes the issue, and its run is then to end as merged.
    if let Some(number) = run.pull
        && place.github.pull(number).await?.is_merged()
    {
        return store.wake(&run.run).await;
    }
    let how = if label.is_some() { "taking the label off" } else { "closing the issue" };
    let actor = format!("{}, {how}", arrival.notice.sender.login);
    store.decide(&run.run, arrival.id, &Decision { actor, choice: Choice::Cancel }).await?;
    place.dequeue_if_unwanted(&run).await.map(drop)
}

/// Whether we have heard already that this wish was taken back.
pub async fn came_later(place: &Place, wish: &Wish<'_>) -> Result<bool> {
    for label in [None, wish.label] {
        if place.store.recall(&slot(place, wish.issue.number, label)).await? > Some(wish.at) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn slot(place: &Place, issue: i64, label: Option<&str>) -> String {
    format!("{}/withdrawn/{issue}/{}", place.id(), label.unwrap_or_default().to_lowercase())
}
