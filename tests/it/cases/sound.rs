//! Recordings, transcripts and languages.
