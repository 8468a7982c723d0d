//! How a command fails, and what it says on standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

/// Why a command stopped.
#[derive(Debug)]
pub(crate) enum Failure {
    Message(String),
    Library(trilby::Error),
    /// Standard output took no more.
    Output(io::Error),
}

impl From<String> for Failure {
    fn from(message: String) -> Failure {
        Failure::Message(message)
    }
}

impl From<trilby::Error> for Failure {
    fn from(error: trilby::Error) -> Failure {
        Failure::Library(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        Failure::Output(error)
    }
}

impl Failure {
    /// The same failure, as that of a parameter's argument.
    pub(crate) fn of_param(self, name: &str) -> Failure {
        match self {
            Failure::Message(cause) => format!("parameter `{name}`: {cause}").into(),
            Failure::Library(cause) => format!("parameter `{name}`: {cause}").into(),
            other => other,
        }
    }
}

/// Says what failed, and gives the exit status.
pub(crate) fn report(failure: Failure) -> ExitCode {
    match failure {
        // The reader has all that it wants, as with `| head`.
        Failure::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            return ExitCode::SUCCESS;
        }
        Failure::Output(error) => say(format!("error: cannot write to standard output: {error}")),
        Failure::Library(error @ trilby::Error::Compile(_)) => say(error.to_string().trim_end()),
        Failure::Library(error) => say(format!("error: {error}")),
        Failure::Message(message) => say(format!("error: {message}")),
    }
    ExitCode::FAILURE
}

pub(crate) fn note(message: impl Display) {
    say(format!("note: {message}"));
}

/// A line on standard error. Where that is closed, there is nobody left to tell.
pub(crate) fn say(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// The message for a `kind` of thing called `name`, which is none of `known`.
pub(crate) fn unknown(kind: &str, name: &str, known: &[&str]) -> String {
    let distance = |other: &str| strsim::osa_distance(&name.to_lowercase(), &other.to_lowercase());
    let nearest = known.iter().min_by_key(|other| distance(other));
    let hint = match nearest {
        Some(near) if distance(near) <= (name.len() / 3).max(1) || near.starts_with(name) => {
            format!("did you mean `{near}`?")
        }
        Some(_) => format!("choose from {}", quoted(known)),
        None => "there are none".into(),
    };
    format!("there is no {kind} `{name}`\n  help: {hint}")
}

pub(crate) fn quoted(names: &[&str]) -> String {
    format!("`{}`", names.join("`, `"))
}
