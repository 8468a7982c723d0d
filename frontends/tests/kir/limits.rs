//! Past a limit there is a refusal that names it; just below, the text compiles.

use trilby_frontends::kir::{self, limits};
use trilby_ir::limits::{CALL_DEPTH, NESTING};

use crate::kernels;

fn kernel(body: &str) -> String {
    format!("#[kernel] fn test(kc: KernelContext, a: &mut Array<i32>, x: i32) {{ {body} }}\n")
}

fn value(expr: &str) -> String {
    kernel(&format!("a.set(0, {expr});"))
}

fn nested(open: &str, middle: &str, close: &str, depth: usize) -> String {
    open.repeat(depth) + middle + &close.repeat(depth)
}

/// `line(1)` to `line(count)`.
fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(|number| line(number) + "\n").collect()
}

#[track_caller]
fn refused(text: &str, reason: &str) {
    let errors = kir::parse("test.kir", text, &[]).expect_err("the text is past a limit");
    let shown = kir::render("test.kir", text, &errors);
    assert!(errors.len() == 1 && shown.contains(reason) && shown.len() < 2000, "{shown}");
}

#[test]
fn deep_brackets() {
    for (open, close) in [("(", ")"), ("[", "]"), ("{", "}"), ("f(", ")"), ("if x {", "}")] {
        refused(&value(&nested(open, "x", close, 100_000)), "brackets nest deeper");
    }
    refused(&"(".repeat(100_000), "never closed");
    kernels(&value(&nested("(", "x", ")", limits::BRACKETS - 2)));
    kernels(&value(&nested("{", "x", "}", limits::BRACKETS - 2)));
}

/// Each makes the parser or its tree one level deeper, without a bracket.
const LINKS: &[&str] = &[
    "x + ",
    "-",
    "!",
    "*",
    "&",
    "x = ",
    "x && ",
    "return ",
    "break ",
    "|| ",
    "|a, b| ",
    "|a, b|",
    "move |a, b| ",
    "if x {} else ",
    "match ",
    "..",
    "#[a] -",
    "for S {} in ",
    "{x} as i32 + ",
];

#[test]
fn long_chains() {
    for link in LINKS {
        refused(&value(&(link.repeat(20_000) + "x")), "chain is longer");
        // As long as is allowed, it may be wrong, but it must not overflow the stack.
        let tokens = link.chars().filter(|c| !c.is_alphanumeric()).count().max(1);
        _ = kir::parse(
            "test.kir",
            &value(&(link.repeat((limits::CHAIN - 50) / tokens) + "{x}")),
            &[],
        );
    }
    for link in [".abs()", "[0]", ".x", " as i32", "?", "()"] {
        refused(&value(&format!("x{}", link.repeat(20_000))), "chain is longer");
    }
    for link in ["&", "*const ", "fn() -> ", "A<", "A<1, ", "A<B<C>, ", "A<fn() -> B, ", "<"] {
        refused(&format!("type T = {}i32;", link.repeat(20_000)), "chain is longer");
        kir::parse("test.kir", &format!("type T = {}i32;", link.repeat(1200)), &[]).unwrap_err();
    }
    let sums = nested("(", "x", &format!("{})", " + x".repeat(1000)), 10);
    refused(&value(&sums), "chain is longer");
    kernels(&value(&("x + ".repeat(limits::CHAIN / 2 - 10) + "x")));
    kernels(&value(&("-".repeat(limits::CHAIN - 20) + "x")));
}

#[test]
fn long_lists_are_not_chains() {
    let count = limits::CHAIN;
    kernels(&kernel(&"if x < 0 { a.set(0, 1); }\n".repeat(count / 2)));
    kernels(&value(&format!(
        "match x {{ {} _ => 0 }}",
        lines(count / 2, |n| format!("{n} | -{n} => {{ {n} }}"))
    )));
    kernels(&format!(
        "const N: i32 = 1; const T: [i32; {0}] = [{1}];",
        count / 2,
        "N << 2 | N,".repeat(count / 2)
    ));
    kernels(&("/// A line.\n".repeat(count) + &kernel("")));
}

#[test]
fn nesting_of_control_flow() {
    let branches = |depth| value(&("if x == 0 { 1 } else ".repeat(depth) + "{ 2 }"));
    kernels(&branches(NESTING));
    refused(&branches(NESTING + 1), "nest deeper than the limit of 400");
    refused(&kernel(&"if x == 0 { return; }".repeat(5000)), "nest deeper than the limit of 400");
}

#[test]
fn large_tables() {
    let table = format!("const T: [u16; 65536] = [{}];", lines(65536, |n| format!("{},", n - 1)));
    kernels(&(table + &value("T[x] as i32")));
    refused("const T: [[u8; 1 << 30]; 1 << 30] = [[0; 1 << 30]; 1 << 30];", "limit of 64 MiB");
    refused("const T: [u8; 1i64 << 40] = [0];", "from 1 to 2147483647");
    refused(&value("[0; 1 << 30][x]"), "limit of 256 KiB");
    refused("const N: i32 = [[0; 1 << 30]; 1 << 30][1][2];", "limit of 256 KiB");
}

#[test]
fn long_words_and_files() {
    refused(&value(&"9".repeat(1 << 20)), "limit of 1000 characters");
    refused(&" ".repeat(limits::SOURCE_BYTES + 1), "limit of 16 MiB");
}

#[test]
fn many_reduction_variables() {
    let sums = |count| {
        let declared = lines(count, |n| format!("let mut s{n} = 0;"));
        let updated = lines(count, |n| format!("s{n} += i;"));
        let stored = lines(count, |n| format!("a.set({n}, s{n});"));
        let body = format!("{declared} #[parallel] for i in 0..a.len() {{ {updated} }} {stored}");
        format!("#[kernel] fn k(a: &mut Array<i32>) {{ {body} }}")
    };
    kernels(&sums(1024));
    refused(&sums(1025), "limit of 1024 reduction variables");
}

#[test]
fn variables_without_a_value() {
    let declared =
        |count| lines(count, |n| format!("let v{n};")) + &lines(count, |n| format!("v{n} = x;"));
    kernels(&kernel(&declared(limits::UNASSIGNED)));
    refused(&kernel(&declared(10 * limits::UNASSIGNED)), "limit of 256 variables");
}

#[test]
fn types_that_double() {
    let aliases = lines(100, |n| format!("type T{n} = (T{0}, T{0});", n - 1));
    refused(&format!("type T0 = i32; {aliases}"), "limit of 256 parts");
    let structs = lines(100, |n| format!("struct S{n} {{ a: S{0}, b: S{0} }}", n - 1));
    refused(&format!("struct S0 {{ a: u8 }} {structs}"), "limit of 262144 bytes");
    refused(&kernel(&"let x = (x, x);".repeat(100)), "limit of 256 parts");
    refused(&kernel(&"let x = [x];".repeat(100)), "limit of 32");
    refused(&format!("struct S {{ {} }}", lines(2000, |n| format!("f{n}: u8,"))), "1024 fields");
}

#[test]
fn items_that_use_one_another() {
    let constants = lines(10_000, |n| format!("const C{}: i32 = C{n};", n - 1));
    kernels(&format!("{constants} const C10000: i32 = 1; {}", value("C0")));
    refused(&format!("{constants} const C10000: i32 = C0;"), "deeper than the limit of 1000");
    let cycle = lines(900, |n| format!("const C{}: i32 = C{};", n - 1, n % 900));
    refused(&cycle, "`C0` is defined by itself");
    let structs = lines(1000, |n| format!("struct S{} {{ inner: S{n} }}", n - 1));
    refused(&format!("{structs} struct S1000 {{ a: u8 }}"), "limit of 32 levels");
    refused("struct S { inner: [T; 2] } type T = S;", "`S` is defined by itself");
    let calls = |depth| {
        let helpers =
            lines(depth - 1, |n| format!("fn f{n}() -> i32 {{ f{0}() + f{0}() }}", n + 1));
        format!("{helpers} fn f{depth}() -> i32 {{ 1 }} {}", value("f1()"))
    };
    kernels(&calls(CALL_DEPTH));
    refused(&calls(10 * CALL_DEPTH), "deeper than the limit of 200");
}

/// Each of these would reach its limit in exponentially many ways.
#[test]
fn generic_recursion_that_branches() {
    let deep = "deeper than the limit of";
    let (number, a, b) = ("<const N: i64>", "<{3 * N + 1}>", "<{3 * N + 2}>");
    let method = "trait A { fn f(&self) {} }";
    for (items, body) in [
        ("fn f<T>(x: T) { f((x,)); f([x]); f(Some(x)); }".into(), "f(x);"),
        (format!("fn f{number}() {{ f::{a}(); f::{b}(); }}"), "f::<1>();"),
        (format!("struct S{number}(S{a}, S{b});"), "let s: Option<S<1>> = None;"),
        (format!("type A{number} = (A{a}, A{b});"), "let a: A<1>;"),
        (
            format!(
                "struct S{number}; impl{number} S<N> {{ const C: i32 = S::{a}::C + S::{b}::C; }}"
            ),
            "S::<1>::C;",
        ),
        (format!("{method} impl<T> A for T where (T,): A, [T; 1]: A {{}}"), "x.f();"),
        (
            format!(
                "{method} struct S{number}; impl{number} A for S<N> where S{a}: A, S{b}: A {{}}"
            ),
            "S::<1>.f();",
        ),
        ("trait A { type X; } impl A for i32 { type X = (Self::X, Self::X); }".into(), ""),
        ("struct S<T = S, U = S>(T, U);".into(), "let s: S;"),
    ] {
        refused(&(items + &kernel(body)), deep);
    }
}

#[test]
fn an_item_past_a_limit_hides_no_error_of_another() {
    let text = "fn f<T>(x: T) { f((x,)) } fn g() { f(1) } fn h() { missing }";
    assert_eq!(kir::parse("test.kir", text, &[]).unwrap_err().len(), 2);
}

#[test]
fn instances() {
    let aliases = |count| {
        let aliases = lines(count, |n| format!("type A{n}<T> = A{0}<A{0}<T>>;", n - 1));
        format!("type A0<T> = T; {aliases} const C: A{count}<i32> = 1;")
    };
    kernels(&aliases(10));
    refused(&aliases(40), "limit of 100000 instances");
}

#[test]
fn impls_that_need_one_another() {
    let chain = |count| {
        let impls =
            lines(count, |n| format!("struct S{n}; impl A for S{n} where S{}: A {{}}", n - 1));
        let first = "trait A { fn f(&self) {} } struct S0; impl A for S0 {}";
        format!("{first} {impls} {}", kernel(&format!("S{count}.f();")))
    };
    kernels(&chain(limits::TRAIT_DEPTH - 2));
    let errors = kir::parse("test.kir", &chain(2 * limits::TRAIT_DEPTH), &[]).unwrap_err();
    assert!(errors.iter().all(|it| it.message.contains("the limit of 100")), "{errors:?}");
}

#[test]
fn imports_that_need_one_another() {
    let chain = |count| {
        let imports = lines(count, |n| format!("use f{n} as f{};", n - 1));
        format!("{imports} fn f{count}() {{}} {}", kernel("f0();"))
    };
    kernels(&chain(limits::IMPORT_CHAIN));
    refused(&chain(limits::IMPORT_CHAIN + 1), "imports need one another deeper");
}

#[test]
fn long_chains_of_adaptors() {
    let chain = |link: &str, count| value(&format!("(0..x){}.sum()", link.repeat(count)));
    for link in
        [".map(|y| y + 1)", ".filter(|y| *y > 1)", ".chain(0..x)", ".take(9)", ".peekable()"]
    {
        kernels(&chain(link, limits::TYPE_DEPTH - 4));
        refused(&chain(link, 10 * limits::TYPE_DEPTH), "limit of 32");
    }
}

#[test]
fn closures_that_call_one_another() {
    let chain = |count| {
        let closures = lines(count, |n| format!("let f{n} = || f{}();", n - 1));
        kernel(&format!("let f0 = || x; {closures} a.set(0, f{count}());"))
    };
    kernels(&chain(1000));
    refused(&chain(limits::RECURSION), "limit of 8000");
    let doubled = lines(40, |n| {
        format!("let (mut p, mut q) = (f{0}, f{0}); let f{n} = move || p() + q();", n - 1)
    });
    refused(&kernel(&format!("let f0 = || x; {doubled}")), "limit of 500000 calls and closures");
}

#[test]
fn hard_patterns() {
    let arm = |n| {
        format!("({}) => {{}}", lines(40, |at| if at % 20 == n % 20 { "0," } else { "_," }.into()))
    };
    let arms = lines(20, arm);
    refused(
        &kernel(&format!("match ({}) {{ {arms} _ => {{}} }}", "x,".repeat(40))),
        "5000000 steps",
    );
    let alternatives = lines(40, |n| format!("(y{n}, 0) | (0, y{n}),"));
    kernels(&kernel(&format!("if let ({alternatives}) = ({}) {{}}", "(x, x),".repeat(40))));
}

#[test]
fn long_messages() {
    let shown = |count| kernel(&format!("println!(\"{{:?}}\", [x; {count}]);"));
    kernels(&shown(limits::SHOWN));
    refused(&shown(limits::SHOWN + 1), "limit of 256 numbers");
    let options =
        |count| kernel(&format!("println!(\"{{:?}}\", [(x > 0).then_some(x); {count}]);"));
    kernels(&options(limits::SHOWN_VARIANTS.ilog2()));
    refused(&options(100), "limit of 1024 combinations");
}

#[test]
fn the_members_of_a_constant_share_its_steps() {
    let spin = "const fn spin() -> i32 { let mut i = 0; while i < 500_000 { i += 1; } i }\n";
    let table = |count: usize| {
        format!("{spin}const T: [i32; {count}] = [{}];\n{}", "spin(),".repeat(count), value("T[x]"))
    };
    kernels(&table(1));
    refused(&table(100), "20000000 operations");
}
