//! Blocks as one HTML file, with no script and nothing to fetch. The first block is its title.

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Environment, context};

use crate::report::block::{Block, Render};
use crate::text::escape;

pub struct Html;

impl Render for Html {
    type Output = Result<String>;

    fn render(&self, blocks: &[Block]) -> Result<String> {
        let mut templates = Environment::new();
        templates.set_formatter(|out, _, value| {
            let text = value.to_string();
            Ok(out.write_str(&if value.is_safe() { text } else { escape::html(&text) })?)
        });
        Ok(templates.render_str(include_str!("page.html"), context! { blocks => Serde(blocks) })? + "\n")
    }
}
