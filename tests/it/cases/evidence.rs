//! Requirements that have no evidence, and broken arms.
