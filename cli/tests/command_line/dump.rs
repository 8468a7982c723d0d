//! `trilby dump`.

use super::{SQUARE, Sandbox};

const DUMP: &str = "dump k.kir --kernel views";

#[test]
fn the_dump_after_every_pass_runs() {
    let sandbox = Sandbox::with(SQUARE);
    let passes = sandbox.prints("dump k.kir --list-passes");
    assert_eq!(sandbox.prints("dump --list-passes"), passes);
    let names = passes.lines().filter_map(|line| line.split(' ').next());
    let mut has_views = true;
    for flag in ["--source".into()].into_iter().chain(names.map(|name| format!("--after {name}"))) {
        assert_eq!(sandbox.prints(&format!("{DUMP} {flag} -o d.kir")), "");
        has_views &= flag != "--after views";
        assert_eq!(String::from_utf8(sandbox.read("d.kir")).unwrap().contains("_view("), has_views);
        assert_eq!(sandbox.prints("run d.kir numbers=2,3"), "numbers = [4, 9]\n", "{flag}");
    }
    assert!(!has_views);
    assert_eq!(sandbox.prints(DUMP).as_bytes(), sandbox.read("d.kir"));
}

#[test]
fn the_diff_has_only_what_changed() {
    let sandbox = Sandbox::with(SQUARE);
    let diff = sandbox.prints(&format!("{DUMP} --diff"));
    let section = |pass| diff.split("=== ").find(|section| section.starts_with(pass)).unwrap();
    assert_eq!(section("inline"), "inline: no change\n");
    let marked =
        |mark, text| section("views").lines().any(|it| it.starts_with(mark) && it.contains(text));
    assert!(marked('-', "array_view()") && marked('+', "numbers.set("), "{diff}");
    assert!(!diff.contains('\x1b'));
}

#[test]
fn a_renumbered_line_is_no_change_but_another_operand_is() {
    let sandbox = Sandbox::with(
        "#[kernel] fn k(kc: KernelContext, a: &mut Array<f32>, p: f32, q: f32) {
            a.set(kc.x, (p * q - p * q).sqrt().floor().abs());
        }",
    );
    let diff = sandbox.prints("dump k.kir --diff");
    let section = diff.split("=== ").find(|section| section.starts_with("number")).unwrap();
    let marked = |mark| {
        section.lines().filter_map(|it| it.strip_prefix(mark)).map(str::trim).collect::<Vec<_>>()
    };
    assert_eq!(marked('-'), ["let v2 = p * q;", "let v3 = v1 - v2;"], "{diff}");
    assert_eq!(marked('+'), ["let v2 = v1 - v1;"], "{diff}");
}

#[test]
fn the_explanation_and_the_page_are_the_library_s() {
    let sandbox = Sandbox::with(SQUARE);
    let module = trilby::Module::parse("k.kir", SQUARE).unwrap();
    let kernel = module.kernel("views").unwrap();
    assert_eq!(sandbox.prints(&format!("{DUMP} --explain")), kernel.explain().to_string());
    assert_eq!(sandbox.prints(&format!("{DUMP} --html k.html")), "");
    assert_eq!(sandbox.read("k.html"), kernel.html().as_bytes());
}

#[test]
fn each_form_is_emitted() {
    let sandbox = Sandbox::with(SQUARE);
    for (form, mark) in
        [("clif", "imul"), ("asm", "ret"), ("spirv-text", "OpIMul"), ("wgsl", "@compute")]
    {
        assert!(sandbox.prints(&format!("{DUMP} --emit {form}")).contains(mark), "{form}");
    }
    sandbox.prints(&format!("{DUMP} --emit spirv -o k.spv"));
    assert!(sandbox.read("k.spv").starts_with(&0x0723_0203u32.to_le_bytes()));
}

#[test]
fn mistakes_name_their_cause() {
    let sandbox = Sandbox::with(SQUARE);
    sandbox.refuses(2, &format!("{DUMP} --after veiws"), "did you mean `views`?");
    sandbox.refuses(2, &format!("{DUMP} --emit ptx"), "`spirv-text`");
    sandbox.refuses(2, &format!("{DUMP} --diff --emit asm"), "cannot be used with");
    sandbox.refuses(2, "dump", "<FILE>");
    sandbox.write("old.txt", "old");
    sandbox.refuses(1, "dump k.kir -o old.txt", "`accessors`, `views`");
    assert_eq!(sandbox.read("old.txt"), b"old");
}
