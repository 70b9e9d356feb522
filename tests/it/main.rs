//! Integration tests, in one binary so that they link once.

mod classification;
mod detection;
mod faults;
mod generation;
mod guess;
mod hub;
mod images;
mod init;
mod inputs;
mod ledger;
mod metrics;
mod minilm;
mod onnx;
mod plans;
mod processes;
mod quantize;
mod run;
mod runtime;
mod segmentation;
mod simulation;
mod speech;
mod stream;
mod support;
mod sweeps;
mod tensor_files;
mod tensors;
