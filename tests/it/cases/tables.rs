//! Tables and labels lose no row.
