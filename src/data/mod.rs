//! Finding and reading users' files: texts, tables, images, sound and arrays.

pub(crate) mod audio;
mod columns;
mod expand;
pub(crate) mod fit;
mod header;
pub(crate) mod image;
mod named;
pub(crate) mod npy;
pub(crate) mod npz;
pub(crate) mod pb;
mod rows;
mod table;
mod texts;

pub use columns::Wanted;
pub use expand::{InputFile, expand, others_among};
pub use named::Named;
pub use npy::read as read_npy;
pub use rows::Row;
pub use table::{Notes, Table};
pub use texts::{TextItem, read_texts};
