//! Which seeds run, and how they are shared among the cores.

use std::ops::Range;
use std::sync::Mutex;

use crate::support::{Failed, Trial};

pub(crate) fn setting(name: &str, default: u64) -> u64 {
    let Ok(text) = std::env::var(name) else { return default };
    text.parse().unwrap_or_else(|_| panic!("{name} is `{text}`, which is not a number"))
}

pub(crate) fn seeds(default_count: u64) -> Range<u64> {
    let first = setting("TRILBY_RANDOM_FIRST", 0);
    first..first + setting("TRILBY_RANDOM_COUNT", default_count)
}

/// `work` on each of `inputs`, on all cores. The results are in no order.
pub(crate) fn on_all_cores<I: Send, T: Send>(
    inputs: impl Iterator<Item = I> + Send,
    work: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    let (inputs, results) = (Mutex::new(inputs), Mutex::new(Vec::new()));
    let next = || inputs.lock().expect("no worker panics").next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(result) = next().map(&work) {
                    results.lock().expect("no worker panics").push(result);
                }
            });
        }
    });
    results.into_inner().expect("no worker panics")
}

/// What `check` gives for each of `seeds`, or one of its failures.
pub(crate) fn check_each<T: Send, All: FromIterator<T>>(
    seeds: Range<u64>,
    check: impl Fn(u64) -> Result<T, String> + Sync,
) -> Result<All, Failed> {
    Ok(on_all_cores(seeds, check).into_iter().collect::<Result<_, _>>()?)
}

/// A test that each of the things that `finds` looks for is in at least `least` of the `first` kernels of a kind.
pub(crate) fn occurs<const N: usize>(
    name: &str,
    (least, first): (usize, u64),
    finds: impl Fn(u64) -> Result<[bool; N], String> + Send + Sync + 'static,
) -> Trial {
    Trial::test(name, move || {
        let found: Vec<_> = check_each(0..first, finds)?;
        let counts: Vec<_> = (0..N).map(|at| found.iter().filter(|it| it[at]).count()).collect();
        assert!(counts.iter().all(|&count| count >= least), "{counts:?}");
        Ok(())
    })
}
