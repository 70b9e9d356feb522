//! Integration tests, in one binary so that they link once.

mod hub;
mod init;
mod inputs;
mod ledger;
mod onnx;
mod plans;
mod runtime;
mod support;
