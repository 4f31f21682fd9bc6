//! A sitting's view of the checkpoints: read once, and added to in one order.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::store::{Checkpoint, Ending, Entry, Lease, Point};

pub struct Ledger<'a> {
    lease: &'a Lease,
    known: Mutex<HashMap<Point, Checkpoint>>,
    /// Held while a checkpoint is written, so that ids rise in the order in which nodes finish.
    last_id: tokio::sync::Mutex<u32>,
}

impl<'a> Ledger<'a> {
    pub async fn read(lease: &'a Lease) -> Result<Self> {
        let checkpoints = lease.store().checkpoints(lease.run_id()).await?;
        let last_id = checkpoints.last().map_or(0, |last| last.id).into();
        let known =
            checkpoints.into_iter().map(|checkpoint| (checkpoint.point.clone(), checkpoint));
        Ok(Self { lease, known: Mutex::new(known.collect()), last_id })
    }

    /// The checkpoint's id and output.
    pub fn recall<T: DeserializeOwned>(&self, point: &Point) -> Result<Option<(u32, T)>> {
        let known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let read = |checkpoint: &Checkpoint| {
            let output = serde_json::from_str(&checkpoint.output);
            Ok((
                checkpoint.id,
                output.with_context(|| format!("reading the checkpoint of {point}"))?,
            ))
        };
        known.get(point).map(read).transpose()
    }

    /// Writes a checkpoint together with `entries`, with one wait for the disk.
    pub async fn commit(
        &self,
        point: Point,
        ending: Ending,
        output: &(impl Serialize + Sync),
        entries: &[Entry<'_>],
    ) -> Result<()> {
        let mut last_id = self.last_id.lock().await;
        *last_id += 1;
        let checkpoint =
            Checkpoint { id: *last_id, point, ending, output: serde_json::to_string(output)? };
        self.lease.write(&[entries, &[Entry::Checkpoint(&checkpoint)]].concat()).await?;
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        known.insert(checkpoint.point.clone(), checkpoint);
        Ok(())
    }
}
