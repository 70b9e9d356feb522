//! Nothing of the user stays on a phone.
