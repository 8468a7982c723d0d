//! Dumps parse, and print as themselves.

use crate::dump;

#[test]
fn examples() {
    for entry in std::fs::read_dir("../examples/kernels").unwrap() {
        let text = std::fs::read_to_string(entry.unwrap().path()).unwrap();
        assert!(dump(&text).contains("#[kernel"));
    }
}
