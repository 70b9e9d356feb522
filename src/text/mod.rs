//! Text for people: escaping, numbers, "did you mean", and what is safe to show or fit to publish.

pub(crate) mod escape;
pub(crate) mod layout;
pub(crate) mod number;
mod redact;
mod suggest;
mod terminal;

pub use redact::{Redactable, is_absolute, without_paths};
pub use suggest::{closest, listed, unknown};
pub use terminal::{is_command, printable, printable_json};
