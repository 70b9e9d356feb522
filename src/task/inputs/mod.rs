//! Finding and reading the files that a plan names as a model's inputs.

mod columns;
mod decode;
mod expand;
mod header;
mod rows;
mod table;
mod texts;

pub use columns::Wanted;
pub use decode::{decode, read_text};
pub use expand::{InputFile, expand, others_among};
pub use rows::Row;
pub use table::{Notes, Table};
pub use texts::{TextItem, read_texts};
