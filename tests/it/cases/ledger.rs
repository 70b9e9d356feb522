//! Imports, exports and reports lose nothing.
