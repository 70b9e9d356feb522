use std::process::ExitCode;

fn main() -> ExitCode {
    benchctl::cli::main()
}
