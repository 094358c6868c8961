//! Live queries. An answer is computed only when its listener is ready for one, so a slow listener
//! misses the states in between, and holds nobody up.

use std::time::{Duration, Instant};

use datafusion::common::hash_utils::{RandomState, create_hashes};
use futures::{Stream, StreamExt, stream};
use tokio::sync::{OwnedSemaphorePermit, watch};

use super::answer::Answer;
use super::select::Ready;
use super::{Request, Warehouse};
use crate::error::{Error, Result};

pub const MAX_LISTENERS: usize = 1000;
/// How long another server's write, or the clock's moving on, may go unnoticed.
const POLL: Duration = Duration::from_millis(500);
/// The least pause between two answers. It is as long as the last took, if that is longer.
const PAUSE: Duration = Duration::from_millis(10);

struct Listener {
    warehouse: Warehouse,
    request: Request,
    writes: watch::Receiver<()>,
    /// What the last run read, unless it failed.
    last: Option<Ready>,
    /// The hash of the last answer that was sent, or the error that was.
    sent: Option<Result<u64, String>>,
    effort: Duration,
    _place: OwnedSemaphorePermit,
}

impl Warehouse {
    /// The answer to a `SELECT` now, and again whenever it changes. A later failure is an item, and
    /// the stream goes on.
    pub async fn live(
        &self,
        request: Request,
    ) -> Result<impl Stream<Item = Result<Answer>> + Send + use<>> {
        let too_many = |_| {
            Error::too_large(format!("the server has its limit of {MAX_LISTENERS} live queries"))
        };
        let _place = self.0.listeners.clone().try_acquire_owned().map_err(too_many)?;
        self.reach(&request).await?;
        let (warehouse, writes) = (self.clone(), self.0.writes.subscribe());
        let mut listener = Listener {
            warehouse,
            request,
            writes,
            last: None,
            sent: None,
            effort: Duration::ZERO,
            _place,
        };
        let first = listener.check().await?.map(Ok);
        let later = stream::unfold(listener, |mut listener| async {
            Some((listener.next().await, listener))
        });
        Ok(stream::iter(first).chain(later))
    }
}

impl Listener {
    async fn next(&mut self) -> Result<Answer> {
        loop {
            tokio::time::sleep(PAUSE.max(self.effort)).await;
            _ = tokio::time::timeout(POLL, self.writes.changed()).await;
            match self.check().await {
                Ok(Some(answer)) => return Ok(answer),
                Err(error) if self.is_news(Err(error.message.clone())) => return Err(error),
                _ => {}
            }
        }
    }

    /// The answer, if it is not the one that was sent last.
    async fn check(&mut self) -> Result<Option<Answer>> {
        let (started, last) = (Instant::now(), self.last.take());
        let ready = self.warehouse.query(&self.request).await?;
        let ready = ready.map_err(|_| Error::invalid("only a SELECT can be live"))?;
        let heads = |ready: &Ready| {
            ready.snapshots.iter().map(|snapshot| snapshot.position.head).collect::<Vec<_>>()
        };
        let planned = &ready.prepared.planned;
        let mut news = None;
        if planned.runs_once || last.is_none_or(|last| heads(&last) != heads(&ready)) {
            let in_flight = self.warehouse.0.counters.begin();
            let answer = self.warehouse.select(ready.clone(), self.request.as_of, started).await;
            self.effort = started.elapsed();
            let answer = answer.inspect(|answer| in_flight.end(answer))?;
            news = self.is_news(Ok(fingerprint(&answer, planned.is_ordered)?)).then_some(answer);
        }
        self.last = Some(ready);
        Ok(news)
    }

    fn is_news(&mut self, outcome: Result<u64, String>) -> bool {
        self.sent.replace(outcome.clone()) != Some(outcome)
    }
}

/// Without `ORDER BY`, the same rows in another order are the same answer.
fn fingerprint(answer: &Answer, is_ordered: bool) -> Result<u64> {
    let mut rows = vec![0_u64; answer.row_count()];
    for column in &answer.columns {
        // One column at a time, since a NULL leaves a hash as it is.
        let mut values = vec![1; rows.len()];
        create_hashes([&column.values], &RandomState::default(), &mut values)?;
        rows.iter_mut()
            .zip(values)
            .for_each(|(row, value)| *row = row.wrapping_mul(0x0100_0000_01b3).wrapping_add(value));
    }
    if !is_ordered {
        rows.sort_unstable();
    }
    let headings: Vec<_> = answer.columns.iter().map(|column| (&column.name, column.ty)).collect();
    Ok(std::hash::BuildHasher::hash_one(
        &foldhash::quality::FixedState::default(),
        (headings, rows),
    ))
}
