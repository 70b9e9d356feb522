//! Turns an agent's lines into its records, and notices any that went missing.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{Ending, Launch};
use crate::wire::{Hash, Line, Record};

pub(crate) struct Reader {
    job: String,
    step_timeout: Duration,
    next: u64,
    records: Vec<Record>,
}

impl Reader {
    pub(crate) fn new(job: &str, step_timeout: Duration) -> Self {
        Self { job: job.to_owned(), step_timeout, next: 0, records: Vec::new() }
    }

    /// Takes one line of output, and gives the launch's ending once that is known. Lines that are
    /// not this job's records are passed over.
    pub(crate) fn take(&mut self, text: &str) -> Result<Option<Ending>> {
        let Some(line) = Line::parse(text).transpose()?.filter(|line| line.job == self.job) else { return Ok(None) };
        ensure!(line.seq == self.next, "records were lost: number {} came where {} was due", line.seq, self.next);
        self.next += 1;
        match line.record {
            Record::Beat { busy_ns } => Ok((Duration::from_nanos(busy_ns) > self.step_timeout).then_some(Ending::Hung)),
            Record::End { count, .. } => {
                ensure!(count == self.next, "records were lost: {} came of {count}", self.next);
                self.records.push(line.record);
                Ok(Some(Ending::Finished))
            }
            record => {
                self.records.push(record);
                Ok(None)
            }
        }
    }

    /// Reads in the long records through `fetch`.
    pub(crate) fn finish(
        mut self,
        ending: Ending,
        log: String,
        mut fetch: impl FnMut(&Hash) -> Result<Vec<u8>>,
    ) -> Result<Launch> {
        for record in &mut self.records {
            if let Record::Long { file, .. } = record {
                *record = serde_json::from_slice(&fetch(file)?).context("a long record is damaged")?;
            }
        }
        Ok(Launch { records: self.records, ending, log })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(lines: &[(&str, u64, Record)]) -> Result<Option<Ending>> {
        let mut reader = Reader::new("j", Duration::from_secs(1));
        lines.iter().try_fold(None, |_, (job, seq, record)| reader.take(&Line::format(job, *seq, record).unwrap()))
    }

    #[test]
    fn a_gap_or_a_wrong_count_is_an_error() {
        let turn = Record::Turn { step: 0 };
        let end = |count| Record::End { count, others: None };
        let whole = [("j", 0, turn.clone()), ("other", 7, turn.clone()), ("j", 1, end(2))];
        assert_eq!(read(&whole).unwrap(), Some(Ending::Finished));
        assert!(read(&[("j", 0, turn.clone()), ("j", 2, end(3))]).is_err());
        assert!(read(&[("j", 0, turn), ("j", 1, end(3))]).is_err());
    }

    #[test]
    fn only_a_heartbeat_from_an_overlong_pass_is_a_hang() {
        assert_eq!(read(&[("j", 0, Record::Beat { busy_ns: 999_000_000 })]).unwrap(), None);
        assert_eq!(read(&[("j", 0, Record::Beat { busy_ns: 1_001_000_000 })]).unwrap(), Some(Ending::Hung));
    }
}
