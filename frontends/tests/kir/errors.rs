//! Errors, each with its whole message.

use expect_test::{Expect, expect, expect_file};
use trilby_frontends::kir;

use crate::files;

fn rendered(text: &str, defines: &[(&str, &str)]) -> String {
    kir::render("test.kir", text, &kir::parse("test.kir", text, defines).unwrap_err())
}

fn check(text: &str, expected: Expect) {
    expected.assert_eq(&rendered(text, &[]));
}

/// One run gives every error of a file, and none that follows from another.
#[test]
fn all_errors_of_a_file() {
    for (path, text) in files("tests/errors") {
        let shown = rendered(&text, &[]);
        expect_file![path.with_extension("stderr")].assert_eq(&shown);
        assert_eq!(rendered(&format!("\u{feff}{}", text.replace('\n', "\r\n")), &[]), shown);
    }
}

#[test]
fn warnings() {
    for (path, text) in files("tests/warnings") {
        let module = kir::Module::parse("test.kir", &text, kir::Options::default());
        assert_eq!(module.errors, []);
        let shown = kir::render("test.kir", &text, &module.warnings);
        expect_file![path.with_extension("stderr")].assert_eq(&shown);
    }
}

#[test]
fn syntax() {
    check(
        "fn f() {\n    let x = 1\n    let y = 2;\n}",
        expect![[r#"
        error: expected `;`
          --> test.kir:3:5
          |
        3 |     let y = 2;
          |     ^^^
          |
          = help: the statement before this needs a `;` at its end
    "#]],
    );
    check(
        "fn f() {\n    g(1];\n}",
        expect![[r#"
        error: this `]` does not match the last open bracket
          --> test.kir:2:8
          |
        2 |     g(1];
          |        ^
          |
          = help: look before it for a bracket that is missing or of the wrong kind
    "#]],
    );
    check(
        "fn f() {\n    if true {\n}",
        expect![[r#"
        error: this `{` is never closed
          --> test.kir:1:8
          |
        1 | fn f() {
          |        ^
          |
          = help: add its closing bracket
    "#]],
    );
    check(
        "const A: i32 =",
        expect![[r#"
        error: unexpected end of input, expected an expression
          --> test.kir:1:15
          |
        1 | const A: i32 =
          |               ^
          |
          = help: kernels are written in Rust's syntax; look here and just before
    "#]],
    );
    check(
        "const É: i32 = 2 − 1;",
        expect![[r#"
        error: unexpected character `−` (U+2212)
          --> test.kir:1:18
          |
        1 | const É: i32 = 2 − 1;
          |                  ^
          |
          = help: remove it, or type it again in plain ASCII
    "#]],
    );
    check(
        "/* open",
        expect![[r#"
        error: this comment is never closed
          --> test.kir:1:1
          |
        1 | /* open
          | ^
          |
          = help: end it with `*/`
    "#]],
    );
}

#[test]
fn defines() {
    let text = "const TILE: u8 = 4;\ntype T = f32;\nconst A: T = 1.0;\nconst B: i32 = 1;";
    let defines = [("TILES", "8"), ("N", "1"), ("TILE", "300"), ("T", "f46"), ("B", "1 +")];
    expect![[r#"
        error: in `--define TILES=8`: the file has no `const`, `type` or generic parameter called `TILES`
         = help: did you mean `TILE`?

        error: in `--define N=1`: the file has no `const`, `type` or generic parameter called `N`
         = help: it has `TILE`, `T`, `A`, `B`

        error: in `--define TILE=300`: this literal is out of range for `u8`
          --> test.kir:1:7
          |
        1 | const TILE: u8 = 4;
          |       ^^^^
          |
          = help: `u8` holds 0 to 255; a suffix gives another type

        error: in `--define T=f46`: cannot find type `f46`
          --> test.kir:2:6
          |
        2 | type T = f32;
          |      ^
          |
          = help: did you mean `f64`?

        error: in `--define B=1 +`: unexpected end of input, expected an expression
          --> test.kir:4:7
          |
        4 | const B: i32 = 1;
          |       ^
          |
          = help: kernels are written in Rust's syntax; look here and just before
    "#]]
    .assert_eq(&rendered(text, &defines));
}

#[test]
fn only_the_first_errors_are_given() {
    let text = format!("fn f() {{ {} }}", "missing;\n".repeat(1000));
    let errors = kir::parse("test.kir", &text, &[]).unwrap_err();
    assert_eq!(errors.len(), kir::limits::ERRORS + 1);
    assert_eq!(errors[kir::limits::ERRORS].message, "there are more errors than these 100");
}
