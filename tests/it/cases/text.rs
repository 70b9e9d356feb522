//! Text models' own files outrank a guess.
