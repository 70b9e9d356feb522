//! `benchctl ledger export`: the ledger as a table, on standard output or in a file.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::cli::context::Context;
use crate::files::{Claim, Kind, ensure_replaceable, temporary_beside, write_error};
use crate::ledger::Ledger;
use crate::report::export::{Format, Table};
use crate::run::Status;
use crate::text::escape::plain;
use crate::text::number::count;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  benchctl ledger export --format csv -o ledger.csv")]
pub(crate) struct Args {
    /// The default is csv, or json with --json or a FILE that ends in .json
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// Write this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub(crate) fn run(args: &Args, context: &Context) -> Result<Status> {
    context.workspace.ensure_exists()?;
    let console = &context.console;
    let read = || Table::read(&Ledger::new(&context.workspace));
    let format = |json| args.format.unwrap_or(if json { Format::Json } else { Format::Csv });
    let Some(path) = &args.output else {
        let format = format(console.wants_json());
        ensure!(format == Format::Json || !console.wants_json(), "--json cannot print CSV; drop it, or add `-o FILE`");
        read()?.write(format, |text| console.raw(text))?;
        return Ok(Status::Done);
    };
    ensure!(
        !is_within(path, &context.workspace.entries()),
        "{} is among the ledger's entries, which an export would damage; write it elsewhere",
        path.display()
    );
    let (table, failed) = (read()?, |error| write_error(path, error));
    let kind =
        Kind { name: "an export of the ledger as benchctl wrote it", recognise: &|_, start| table.recognises(start) };
    ensure_replaceable(path, Claim::Named(&kind), &[])?;
    let format = format(path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")));
    let write = |file: &File| {
        let mut file = BufWriter::new(file);
        table.write(format, |text| file.write_all(text.as_bytes()).map_err(failed))?;
        file.flush().map_err(failed)
    };
    // A pipe or a link, such as /dev/stdout, is written to and must not be replaced.
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        write(&File::create(path).map_err(failed)?)?;
    } else {
        let file = temporary_beside(path).map_err(failed)?;
        write(file.as_file())?;
        file.persist(path).map_err(|failure| failed(failure.error))?;
    }
    let (rows, path) = (table.row_count(), path.display().to_string());
    let said = || format!("Wrote {} to {}.", count(rows, "row", "rows"), plain(&path));
    console.result(json!({ "path": path, "rows": rows }), said)?;
    Ok(Status::Done)
}

/// Whether `path`, which need not exist, would lie in `folder`.
fn is_within(path: &Path, folder: &Path) -> bool {
    let nearest = path.ancestors().find_map(|ancestor| ancestor.canonicalize().ok());
    let nearest = nearest.or_else(|| Path::new(".").canonicalize().ok());
    nearest.zip(folder.canonicalize().ok()).is_some_and(|(nearest, folder)| nearest.starts_with(folder))
}
