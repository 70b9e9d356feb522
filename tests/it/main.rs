//! Integration tests, in one binary so that they link once.

mod hub;
mod ledger;
mod onnx;
mod init;
mod plans;
mod runtime;
mod support;
