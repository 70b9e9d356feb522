//! Reads the few fields of a FlatBuffer that a signature needs. Every offset is checked, since the file may be cut short.

use anyhow::{Context, Result};

#[derive(Clone, Copy)]
pub(super) struct Table<'a> {
    bytes: &'a [u8],
    at: usize,
}

fn slice(bytes: &[u8], at: usize, length: usize) -> Result<&[u8]> {
    bytes
        .get(at..)
        .and_then(|rest| rest.get(..length))
        .context("it is cut short or damaged; download or export it again")
}

fn array<const N: usize>(bytes: &[u8], at: usize) -> Result<[u8; N]> {
    Ok(slice(bytes, at, N)?.try_into()?)
}

/// Where the offset at `at` leads.
fn follow(bytes: &[u8], at: usize) -> Result<usize> {
    Ok(at + u32::from_le_bytes(array(bytes, at)?) as usize)
}

fn text(bytes: &[u8], at: usize) -> Result<String> {
    Ok(String::from_utf8_lossy(slice(bytes, at + 4, u32::from_le_bytes(array(bytes, at)?) as usize)?).into_owned())
}

/// A field is known by its position in the schema's table. One that is absent is zero or empty.
impl<'a> Table<'a> {
    /// `None` unless the file has this `mark`.
    pub(super) fn root(bytes: &'a [u8], mark: &[u8; 4]) -> Option<Self> {
        (bytes.get(4..8)? == mark).then(|| follow(bytes, 0).ok().map(|at| Self { bytes, at }))?
    }

    fn field(self, index: usize) -> Result<Option<usize>> {
        let list = self.at.wrapping_add_signed(-(i32::from_le_bytes(array(self.bytes, self.at)?) as isize));
        let entry =
            |at: usize| array(self.bytes, list.saturating_add(at)).map(|entry| usize::from(u16::from_le_bytes(entry)));
        let offset = if 4 + 2 * index < entry(0)? { entry(4 + 2 * index)? } else { 0 };
        Ok((offset > 0).then_some(self.at + offset))
    }

    fn target(self, index: usize) -> Result<Option<usize>> {
        self.field(index)?.map(|at| follow(self.bytes, at)).transpose()
    }

    /// A number's bytes.
    pub(super) fn scalar<const N: usize>(self, index: usize) -> Result<[u8; N]> {
        self.field(index)?.map_or(Ok([0; N]), |at| array(self.bytes, at))
    }

    pub(super) fn table(self, index: usize) -> Result<Option<Self>> {
        Ok(self.target(index)?.map(|at| Self { at, ..self }))
    }

    pub(super) fn text(self, index: usize) -> Result<String> {
        self.target(index)?.map_or(Ok(String::new()), |at| text(self.bytes, at))
    }

    /// Where a vector's items start, and the bytes of each.
    fn vector<const N: usize>(self, index: usize) -> Result<(usize, &'a [[u8; N]])> {
        let Some(at) = self.target(index)? else { return Ok((0, &[])) };
        let count = u32::from_le_bytes(array(self.bytes, at)?) as usize;
        Ok((at + 4, slice(self.bytes, at + 4, count * N)?.as_chunks().0))
    }

    pub(super) fn numbers<const N: usize>(self, index: usize) -> Result<&'a [[u8; N]]> {
        Ok(self.vector(index)?.1)
    }

    pub(super) fn tables(self, index: usize) -> Result<Vec<Self>> {
        let (start, items) = self.vector::<4>(index)?;
        (0..items.len()).map(|item| Ok(Self { at: follow(self.bytes, start + 4 * item)?, ..self })).collect()
    }

    pub(super) fn texts(self, index: usize) -> Result<Vec<String>> {
        self.tables(index)?.iter().map(|item| text(self.bytes, item.at)).collect()
    }
}
