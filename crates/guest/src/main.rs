//! With no arguments, serves a sandbox from inside. With any, launches one from outside.

use std::process::ExitCode;

fn main() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1).peekable();
    let result = match arguments.peek() {
        None => proofmark_guest::serve(),
        Some(_) => proofmark_guest::launch::run(arguments),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("guest: {error}");
            ExitCode::FAILURE
        }
    }
}
