//! What is shown of a kernel names the file of each line.

use expect_test::expect;
use trilby::{Emit, Kernel};

pub(crate) fn kernel() -> Kernel {
    crate::two_files::compile(false).unwrap()
}

pub(crate) fn remarks_name_their_files() {
    crate::check(
        &kernel(),
        &["Buffers", "Checks"],
        expect![[r#"
        Buffers
          main.kir:3: fn k(kc: KernelContext, a: &mut Array<i32>, i: i32) {
              `a` is read (line 4; line 4 of <b>util.kir) and written (line 4)

        Checks
          main.kir:4: a.set(a.get(0), util::at(a, i));
              1 index check on `a` kept: it depends on data in `a`
              1 index check on `a` left to the launch, and dropped: its sizes and arguments prove it
          <b>util.kir:4: a.get(i)
              1 index check on `a` left to the launch, and dropped: its sizes and arguments prove it
    "#]],
    );
}

pub(crate) fn listings_quote_each_file() {
    for form in [Emit::Vector, Emit::Assembly, Emit::SpirvText] {
        let text = String::from_utf8(kernel().emit(form).unwrap()).unwrap();
        for words in [
            "; line 4 of <b>util.kir, called at 4: a.get(i)\n",
            "; line 4: a.set(a.get(0), util::at(a, i));\n",
        ] {
            assert!(text.contains(words), "{words} is not in {text}");
        }
    }
}
