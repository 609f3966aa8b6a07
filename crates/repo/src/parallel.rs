//! Spreads work on many small items over the machine's cores.

use std::{num::NonZero, panic, thread};

/// Fewer items than this are done before a thread would have started.
const MIN_SHARE: usize = 64;

/// Calls `work` on consecutive shares of `items` and joins the results in order.
pub(crate) fn map_shares<T: Sync, U: Send, E: Send>(
    items: &[T],
    work: impl Fn(&[T]) -> Result<Vec<U>, E> + Sync,
) -> Result<Vec<U>, E> {
    if items.len() <= MIN_SHARE {
        return work(items);
    }
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let shares = items.chunks(items.len().div_ceil(cores).max(MIN_SHARE));
    thread::scope(|scope| {
        let workers: Vec<_> = shares.map(|share| scope.spawn(|| work(share))).collect();
        let mut results = Vec::with_capacity(items.len());
        for worker in workers {
            results.extend(worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?);
        }
        Ok(results)
    })
}
