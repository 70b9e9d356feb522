//! For tests: seeded damage to a sound file, to fuzz its reader. BENCHCTL_TEST_MUTANTS sets how many copies there are.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const USUAL_COUNT: usize = 2000;

fn damage(bytes: &mut Vec<u8>, rng: &mut ChaCha8Rng) {
    let at = rng.random_range(0..bytes.len());
    let span = at..bytes.len().min(at + rng.random_range(1..=8));
    match rng.random_range(0..6) {
        0 => bytes[at] = rng.random(),
        1 => bytes[at] ^= 1 << rng.random_range(0..8),
        2 => bytes[span].fill([0, 0x7f, 0x80, 0xff, b'9'][rng.random_range(0..5)]),
        3 => {
            let (piece, to) = (bytes[span].to_vec(), rng.random_range(0..bytes.len()));
            bytes.splice(to..to, piece);
        }
        4 if span.len() < bytes.len() => drop(bytes.drain(span)),
        _ => bytes.truncate(at + 1),
    }
}

/// `reads` must not panic. It must take `sound`, and both take and refuse some copies, or they reach too little of it.
#[track_caller]
pub(crate) fn fuzz(sound: &[u8], reads: impl Fn(&[u8]) -> bool) {
    let (count, read) = (count(), copies_read(count(), sound, reads));
    assert!((1..count).contains(&read), "{read} of {count} were read");
}

/// The same, for a reader that takes milliseconds, and whose format's checksums may refuse every copy.
#[track_caller]
pub(crate) fn fuzz_slowly(sound: &[u8], reads: impl Fn(&[u8]) -> bool) {
    assert!(copies_read(count() / 20, sound, reads) < count() / 20);
}

fn count() -> usize {
    std::env::var("BENCHCTL_TEST_MUTANTS").map_or(USUAL_COUNT, |count| count.parse().unwrap())
}

#[track_caller]
fn copies_read(count: usize, sound: &[u8], reads: impl Fn(&[u8]) -> bool) -> usize {
    assert!(reads(sound));
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut is_read = || {
        let mut bytes = sound.to_vec();
        (0..rng.random_range(1..=3)).for_each(|_| damage(&mut bytes, &mut rng));
        reads(&bytes)
    };
    (0..count).filter(|_| is_read()).count()
}
