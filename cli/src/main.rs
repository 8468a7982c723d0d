//! The `trilby` command.

fn main() {}
