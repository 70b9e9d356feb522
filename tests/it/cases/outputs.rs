//! Raw outputs that are easy to score as perfect.
