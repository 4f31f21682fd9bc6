//! A webhook and a sweep know one change of a label under different ids, so its date has to tell.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Arrival, Place};

/// How far GitHub's two dates for one event may differ.
const DATE_SLACK: SignedDuration = SignedDuration::from_secs(2);

/// The last event of its kind that was acted on.
#[derive(Serialize, Deserialize)]
struct Heeded {
    id: String,
    until: Timestamp,
    was_found_late: bool,
}

impl Arrival<'_> {
    /// Whether this event, dated `at`, was acted on under another id. If not, it now counts as that.
    /// `kind` names all that the two would have in common.
    pub async fn is_twin(&self, place: &Place, kind: &str, at: Timestamp) -> Result<bool> {
        let (slot, is_found_late) = (format!("{kind}/heeded"), self.notice.is_found_late);
        if let Some(last) = place.store.recall::<Heeded>(&slot).await?
            && last.id != self.id
            && (is_found_late || last.was_found_late)
            && at <= last.until
        {
            return Ok(true);
        }
        let until = if is_found_late { at + DATE_SLACK } else { at.max(self.received_at) };
        let heeded = Heeded { id: self.id.to_owned(), until, was_found_late: is_found_late };
        place.store.remember(&slot, &heeded).await.map(|()| false)
    }
}
