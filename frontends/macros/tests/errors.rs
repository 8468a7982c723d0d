//! What must not compile, with the compiler's whole output. `TRYBUILD=overwrite` rewrites that.

#[test]
fn mistakes_are_compile_errors() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
