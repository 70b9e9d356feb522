//! Nothing private reaches what goes under git.
