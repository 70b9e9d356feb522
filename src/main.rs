#[cfg(no_ndk)]
mod android_start;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use benchctl::agent;

fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    match &arguments[..] {
        [first, flag] if first == agent::SUBCOMMAND && flag == "--version" => {
            println!("{}", agent::version());
            ExitCode::SUCCESS
        }
        [first, folder] if first == agent::SUBCOMMAND => agent::main(Path::new(folder)),
        _ => host(),
    }
}

#[cfg(feature = "host")]
fn host() -> ExitCode {
    benchctl::cli::main()
}

#[cfg(not(feature = "host"))]
fn host() -> ExitCode {
    eprintln!("This is benchctl {}'s agent alone. The full benchctl starts it.", env!("CARGO_PKG_VERSION"));
    ExitCode::from(2)
}
