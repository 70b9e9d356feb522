//! The places where an agent can run.
