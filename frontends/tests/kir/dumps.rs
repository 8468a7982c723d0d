//! Dumps parse, and print as themselves.

use expect_test::expect_file;

use crate::{dump, files};

#[test]
fn examples_and_benchmarks() {
    for (_, text) in [files("../examples/kernels"), files("../benchmarks/kernels")].concat() {
        assert!(dump(&text).contains("#[kernel"));
    }
}

/// Each construct gives the IR that is written beside it.
#[test]
fn lowering() {
    for (path, text) in files("tests/lowering") {
        expect_file![path.with_extension("dump")].assert_eq(&dump(&text));
    }
}

/// Every operation and idiom that the printer has, also those that only passes make.
#[test]
fn each_spelling_is_one_operation() {
    for (_, text) in files("tests/dumps") {
        assert_eq!(dump(&text), text);
    }
}

#[test]
fn a_file_reads_alike_however_it_is_saved() {
    let (_, text) = &files("tests/lowering")[0];
    assert_eq!(dump(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), dump(text));
}
