//! Works on a file's pieces on every core, and takes the results in the file's order.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender, channel};

use super::block::{Block, Emit, Piece};
use crate::error::{Error, Result};

/// Enough for a thread to go on while the results before its own are taken.
const PIECES_A_THREAD: usize = 3;

/// `consume` says whether it wants more.
///
/// The threads are its own, so that a long load does not hold up the scans of queries. A file of one
/// piece starts none.
pub fn in_order<'a, T: Send>(
    produce: impl FnOnce(Emit<'a, '_>) -> Result<()>,
    work: impl Fn(Block) -> T + Sync,
    mut consume: impl FnMut(T) -> Result<bool>,
) -> Result<()> {
    let work = |piece: Piece<'a>| work(piece());
    std::thread::scope(|scope| {
        let threads = rayon::current_num_threads();
        let mut lanes: Vec<(Sender<_>, Receiver<T>)> = Vec::new();
        let (mut busy, mut last, mut count) = (VecDeque::<usize>::new(), None, 0);
        let mut wants_more = true;
        produce(&mut |piece| {
            let Some(earlier) = last.replace(piece) else { return Ok(true) };
            let lane = count % threads;
            count += 1;
            if lane == lanes.len() {
                let ((pieces, waiting), (done, results), work) = (channel(), channel(), &work);
                scope.spawn(move || _ = waiting.iter().try_for_each(|each| done.send(work(each))));
                lanes.push((pieces, results));
            }
            lanes[lane].0.send(earlier).map_err(Error::internal)?;
            busy.push_back(lane);
            if busy.len() >= threads * PIECES_A_THREAD
                && let Some(oldest) = busy.pop_front()
            {
                wants_more = consume(lanes[oldest].1.recv().map_err(Error::internal)?)?;
            }
            Ok(wants_more)
        })?;
        let last = last.filter(|_| wants_more).map(&work);
        let earlier = busy.into_iter().map(|lane| lanes[lane].1.recv().map_err(Error::internal));
        let mut results = earlier.chain(last.map(Ok));
        while wants_more && let Some(result) = results.next() {
            wants_more = consume(result?)?;
        }
        Ok(())
    })
}
