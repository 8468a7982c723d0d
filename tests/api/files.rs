//! Faults and errors name the file that each of their places is in.

use expect_test::expect;
use trilby::*;
use trilby_frontends::kir::render_files;
use trilby_ir::{Diagnostic, SourceFile, Span};

use crate::common::{Outcome, fault, iota, trials};
use crate::two_files::{compile, in_main, in_util};

trials! {
    host: races_on_lines_of_one_number_are_apart, an_error_of_a_pass_shows_both_files, a_warning_shows_what_it_can;
    everywhere: a_fault_names_the_file_of_each_place;
}

fn launch(accelerator: &Accelerator, numbers: &mut IntArray, i: i32) -> Result<()> {
    accelerator.launch(compile(false)?.call().arg(numbers).arg(i).range(2))?;
    accelerator.finish()
}

fn a_fault_names_the_file_of_each_place(accelerator: &Accelerator) -> Outcome {
    let inner = fault(launch(accelerator, &mut iota(4), 4));
    assert_eq!((&*inner.file, inner.span), ("<b>util.kir", in_util(4, 5)));
    assert_eq!(inner.file_of(inner.calls[0].span), "main.kir");
    assert_eq!(
        inner.to_string(),
        "out of bounds: `a` has no index 4, as the length is 4
  --> <b>util.kir:4:5
  in `at`, called at main.kir:4:21
  in kernel `k`, work-item (0, 0, 0)"
    );
    let outer = fault(launch(accelerator, &mut IntArray::from([9]), 0));
    assert_eq!((&*outer.file, outer.span), ("main.kir", in_main(4, 5)));
    Ok(())
}

fn races_on_lines_of_one_number_are_apart() -> Outcome {
    let races = fault(launch(&Accelerator::sanitizer(), &mut iota(4), 0));
    expect![[r#"
        data race: this read of element 0 of `a` meets another work-item's write
          --> main.kir:4:11
          in kernel `k`, work-item (1, 0, 0)
          that write is at main.kir:4:5, in work-item (0, 0, 0)

        error: data race: this read of element 0 of `a` meets another work-item's write
          --> <b>util.kir:4:5
          in `at`, called at main.kir:4:21
          in kernel `k`, work-item (1, 0, 0)
          that write is at main.kir:4:5, in work-item (0, 0, 0)"#]]
    .assert_eq(&races.to_string());
    Ok(())
}

fn an_error_of_a_pass_shows_both_files() -> Outcome {
    let Err(Error::Compile(error)) = compile(true) else { return Err("it compiled".into()) };
    assert_eq!(error.file_of(error.diagnostics()[0].span), Some("<b>util.kir"));
    expect![[r#"
        error: only part of a work-group may reach this barrier
          --> <b>util.kir:4:5
          |
        4 |     a.get(i)
          |     ^ this can differ within a group, and decides whether a work-item reaches the barrier
          |
          --> main.kir:4:21
          |
        4 |     a.set(a.get(0), util::at(a, i));
          |                     - in this call of `at`
          |
          = help: a barrier may depend only on constants, scalar arguments, lengths, sizes, group ids and read-only data; move it out of the branch or loop, and ahead of any early `return`"#]].assert_eq(&error.to_string());
    Ok(())
}

fn a_warning_shows_what_it_can() -> Outcome {
    let files = [("a.kir", "let x = 1;"), ("b.kir", "\u{feff}é = x")]
        .map(|(name, text)| SourceFile { name: name.into(), text: text.into() });
    let at = |file, line, column| Span { file, ..Span::point(line, column) };
    let warnings = [
        Diagnostic::warning(at(1, 1, 5), "unused")
            .with_label(at(0, 1, 5), "declared here")
            .with_label(at(7, 1, 1), "in no file"),
        Diagnostic::warning(at(1, 9, 1), "past the end"),
        Diagnostic::new(at(7, 1, 1), "in no file"),
    ];
    expect![[r#"
        warning: unused
          --> b.kir:1:5
          |
        1 | é = x
          |     ^
          |
          --> a.kir:1:5
          |
        1 | let x = 1;
          |     - declared here

        warning: past the end
         = at b.kir:9:1

        error: in no file
    "#]]
    .assert_eq(&render_files(&files, &warnings));
    Ok(())
}
