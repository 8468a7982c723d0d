//! `trilby dump`.

use super::{SQUARE, Sandbox};

const DUMP: &str = "dump k.kir --kernel views";

#[test]
fn the_dump_after_every_pass_runs() {
    let sandbox = Sandbox::with(SQUARE);
    let passes = sandbox.prints("dump --list-passes");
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
    for (form, mark) in [
        ("vector", "mul.i32"),
        ("clif", "imul"),
        ("asm", "ret"),
        ("spirv-text", "OpIMul"),
        ("wgsl", "@compute"),
    ] {
        assert!(sandbox.prints(&format!("{DUMP} --emit {form}")).contains(mark), "{form}");
    }
    sandbox.prints(&format!("{DUMP} --emit spirv -o k.spv"));
    assert!(sandbox.read("k.spv").starts_with(&0x0723_0203u32.to_le_bytes()));
}

#[test]
fn ptx_may_use_more_shared_memory_than_spirv() {
    let sandbox = Sandbox::with(
        "#[kernel(group = [32])] fn k(kc: KernelContext, a: &mut [f32]) {
            let tile = kc.shared::<[f32; 20000]>();
            tile[kc.local_x] = a[kc.x];
            kc.barrier();
            a[kc.x] = tile[31 - kc.local_x];
        }",
    );
    assert!(sandbox.prints("dump k.kir --emit ptx").contains(".extern .shared"));
    sandbox.refuses(1, "dump k.kir --emit spirv-text", "shared memory");
}

#[test]
fn mistakes_name_their_cause() {
    let sandbox = Sandbox::with(SQUARE);
    sandbox.refuses(2, &format!("{DUMP} --after veiws"), "did you mean `views`?");
    sandbox.refuses(2, &format!("{DUMP} --emit metal"), "`spirv-text`");
    sandbox.refuses(2, &format!("{DUMP} --diff --emit asm"), "cannot be used with");
    sandbox.refuses(2, "dump", "<FILE>");
    sandbox.write("old.txt", "old");
    sandbox.refuses(1, "dump k.kir -o old.txt", "`accessors`, `views`");
    assert_eq!(sandbox.read("old.txt"), b"old");
}

const LIFE: &str = include_str!("../../../examples/kernels/life.kir");

/// The first word of each line of `--list-passes`.
fn names(passes: &str) -> Vec<&str> {
    passes
        .lines()
        .filter_map(|line| line.split(' ').next())
        .filter(|&name| !name.is_empty() && name != "on")
        .collect()
}

#[test]
fn life_can_be_followed_to_its_tiled_shader() {
    let sandbox = Sandbox::with(LIFE);
    let dump = format!("{DUMP} board=zeros:4096x4096 next=zeros:4096x4096 --device gpu");
    let (passes, notes) = sandbox.exits(0, &format!("{dump} --list-passes"));
    let (passes, diff) = (names(&passes), sandbox.prints(&format!("{dump} --diff")));
    assert_eq!(notes, "", "nothing was assumed");
    assert!(
        ["views", "prove", "specialise", "coarsen", "tile"]
            .iter()
            .all(|name| passes.contains(name))
    );
    assert_eq!(diff.matches("\n=== ").count() + 1, passes.len());
    let last = format!("{dump} --after {}", passes[passes.len() - 1]);
    assert_eq!(sandbox.prints(&last), sandbox.prints(&dump));
    assert!(sandbox.prints(&format!("{dump} --after vectorise")).contains("board.get_u32x"));
    assert!(sandbox.prints(&format!("{dump} --explain")).contains("a thread takes a tile of"));
    assert!(sandbox.prints(&format!("{dump} --emit wgsl")).contains("@workgroup_size(128, 1, 1)"));

    let small = format!("{DUMP} board=zeros:8x8 next=zeros:8x8 --device gpu");
    sandbox.refuses(1, &format!("{small} --after tile"), "this launch has no `tile` pass");
    sandbox.refuses(1, &format!("{small} --emit asm"), "only the CPU has");
}

#[test]
fn what_is_left_out_is_assumed_aloud() {
    let sandbox = Sandbox::with(
        "#[kernel] fn k(kc: KernelContext, a: &mut Array2<i32>, b: &Array2<i32>, n: i32) {
            a.set(kc.y, kc.x, b.get(kc.y, kc.x) + n);
        }",
    );
    let (_, notes) = sandbox.exits(0, "dump k.kir b=zeros:30x40 --emit asm");
    assert_eq!(
        notes,
        "note: assuming that `a` has 30 x 40 elements, `n` is 1024, the range is 40 x 30 x 1\n"
    );
    sandbox.refuses(1, "dump k.kir c=1 --explain", "no parameter `c`");
    sandbox.refuses(1, "dump k.kir --range 0 --explain", "the range is empty");
}

/// `run` writes the code that it really ran, and `dump` must show the last of that.
#[test]
fn the_dump_is_the_code_that_a_repeated_launch_runs() {
    let sandbox = Sandbox::with(
        "#[kernel] fn k(kc: KernelContext, a: &mut Array<u32>, n: u32) {
            let mut hash = a.get(kc.x);
            for i in 0..n { hash = hash * 31 + i; }
            a.set(kc.x, hash);
        }",
    );
    let launch = "k.kir a=iota:8192 n=12000 --device cpu";
    let ran = sandbox
        .command(&format!("run {launch} --repeat 12"))
        .env("TRILBY_DUMP", "d")
        .output()
        .unwrap();
    assert!(ran.status.success());
    let kernel =
        std::fs::read_dir(sandbox.0.path().join("d")).unwrap().next().unwrap().unwrap().path();
    let [first, last] = ["cpu-1", "cpu-2"]
        .map(|code| std::fs::read_to_string(kernel.join(code).join("code.clif")).unwrap());
    assert_eq!(sandbox.prints(&format!("dump {launch} --emit clif")), last);
    assert!(last.contains("12000") || last.contains("0x2ee0"), "{last}");
    assert_ne!(first, last);
    assert!(!kernel.join("cpu-3").exists());
}
