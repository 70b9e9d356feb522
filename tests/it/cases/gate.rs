//! The gate, `verify` and `--resume` pass only when they should.
