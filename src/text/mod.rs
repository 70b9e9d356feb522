//! Text for people: escaping, numbers, "did you mean", and what is safe to show or fit to publish.

pub mod escape;
pub mod number;
mod redact;
mod suggest;
mod terminal;

pub use redact::{Redactable, is_absolute, without_paths};
pub use suggest::{closest, listed, unknown};
pub use terminal::{is_command, printable, printable_json};
