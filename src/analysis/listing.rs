//! What an arm made of each input, row by row. It is the user's own, and never reaches the ledger.

/// One CSV file of the run's folder.
#[derive(Debug, PartialEq)]
pub struct Listing {
    pub file: &'static str,
    /// Those that follow the model, device, arm and input.
    pub columns: &'static [&'static str],
}

#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    pub listing: &'static Listing,
    pub input: usize,
    pub cells: Vec<Cell>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Cell {
    Text(String),
    /// A value, and the decimals that it is written with.
    Number(f64, usize),
    Empty,
}
