//! Text that is safe to show, and text that is fit to publish.

mod redact;
mod terminal;

pub use redact::{Redactable, is_absolute, without_paths};
pub use terminal::{is_command, printable, printable_json};
