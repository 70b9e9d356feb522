//! Integration tests, in one binary so that they link once.

mod ledger;
mod plans;
mod onnx;
mod support;
