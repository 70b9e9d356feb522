//! The agent: the only code that touches a runtime or times anything.
