//! Integration tests, in one binary so that they link once.

mod plans;
mod support;
