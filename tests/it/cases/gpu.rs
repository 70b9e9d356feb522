//! What is said of a GPU arm is what happened.
