//! Spreads work over the cores.

/// `each` for every item, on all cores, in order.
pub(crate) fn in_parallel<I: Sync, T: Send>(items: &[I], each: impl Fn(&I) -> T + Sync) -> Vec<T> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        let each = &each;
        let work = |chunk| scope.spawn(move || <[I]>::iter(chunk).map(each).collect::<Vec<T>>());
        let threads: Vec<_> = items.chunks(items.len().div_ceil(cores).max(1)).map(work).collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap_or_else(|fault| std::panic::resume_unwind(fault)))
            .collect()
    })
}
