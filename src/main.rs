//! The `bearfly` program.

mod cli;

fn main() -> std::process::ExitCode {
    cli::run_command()
}
