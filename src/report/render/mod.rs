//! How each markup writes a block.

mod html;
mod markdown;
mod terminal;

pub use html::Html;
pub use markdown::{Markdown, fenced, pipe_table};
pub use terminal::Terminal;
