//! Logs that are easy to misread.
