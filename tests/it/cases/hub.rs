//! What is asked of the model hub, and what is sent to it.
