//! Scans, repairs and staging agree with Sentis, and lose nothing.
