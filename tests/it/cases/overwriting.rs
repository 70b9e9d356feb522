//! No output flag replaces a user's file.
