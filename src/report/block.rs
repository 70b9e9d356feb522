//! What a page says, apart from how any markup writes it. All text here is raw: a renderer escapes it.

use serde::Serialize;

/// A text under its label, such as `accuracy`.
pub(crate) type Fact = (&'static str, String);

#[derive(Clone, Serialize)]
#[serde(tag = "kind", content = "it", rename_all = "snake_case")]
pub enum Block {
    /// The top of a page.
    Title {
        title: String,
        lead: String,
        aside: String,
    },
    /// Of one result.
    Heading(String),
    /// Of a part of a result.
    Subheading(String),
    /// The point of a result, and what goes with it. Either may be empty.
    Lead {
        point: String,
        aside: String,
    },
    Paragraph(String),
    Warning(String),
    /// Its header first.
    Table(Vec<Vec<String>>),
    Grid(Grid),
    /// A sentence about each arm, with its details.
    Arms(Vec<(String, Vec<Fact>)>),
    Facts(Vec<Fact>),
    /// What needs attention: subjects, with what is the matter.
    Items {
        heading: &'static str,
        items: Vec<Item>,
    },
    /// Why something gave no result.
    Problems(Vec<String>),
    /// The command that repeats a result, quoted for a shell.
    Command(String),
    /// Only HTML shows them.
    Plots(Vec<Picture>),
    Section(Vec<Block>),
}

#[derive(Clone, Serialize)]
pub struct Item {
    pub subject: String,
    pub text: String,
}

/// Arms by devices.
#[derive(Clone, Serialize)]
pub struct Grid {
    pub heading: &'static str,
    pub legend: &'static str,
    /// The names of a row's subject and arm.
    pub columns: [&'static str; 2],
    pub devices: Vec<String>,
    pub rows: Vec<Row>,
}

/// One arm of one comparison, with a cell for each device.
#[derive(Clone, Serialize)]
pub struct Row {
    pub subject: String,
    pub arm: String,
    pub cells: Vec<Cell>,
}

#[derive(Clone, Default, Serialize)]
pub struct Cell {
    pub text: String,
    /// For a narrow column. What it leaves out stands elsewhere on the page.
    pub short: String,
    pub is_bad: bool,
    pub is_gap: bool,
    /// A page with more, relative to this one.
    pub link: Option<String>,
}

impl Cell {
    pub(crate) fn gap() -> Self {
        let text = "not measured".to_owned();
        Self { short: text.clone(), text, is_gap: true, ..Self::default() }
    }
}

/// One markup.
pub trait Render {
    type Output;

    fn render(&self, blocks: &[Block]) -> Self::Output;
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Picture {
    /// A word that suits a file's name, such as `ratios`.
    pub name: &'static str,
    /// Raw text, for whoever shows it to escape.
    pub alt: String,
    pub svg: String,
}
