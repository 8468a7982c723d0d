//! What `macro_rules!` stamps out means in a kernel what it means in Rust.

use trilby::{Accelerator, Array, Call, Result};

const INPUTS: [i32; 4] = [-7, 0, 10, 31];

fn results(call: impl FnOnce(&mut Array<i32>) -> Call) -> Result<Vec<i32>> {
    let mut numbers = Array::from_slice(&INPUTS)?;
    Accelerator::reference().launch(call(&mut numbers))?;
    numbers.to_vec()
}

/// A test that the function `f` among these items gives the same in a kernel as in Rust.
macro_rules! same {
    ($name:ident: $($items:tt)*) => {
        #[test]
        #[allow(unused, unused_labels, non_upper_case_globals, clippy::all, clippy::pedantic, reason = "names are made to clash")]
        fn $name() -> Result<()> {
            #[trilby::kernels]
            mod device {
                $($items)*

                #[kernel]
                fn map(kc: KernelContext, a: &mut Array<i32>) {
                    a.set(kc.x, f(a.get(kc.x)));
                }
            }
            $($items)*
            assert_eq!(results(|numbers| device::map(numbers))?, INPUTS.map(f));
            Ok(())
        }
    };
}

macro_rules! own_local {
    ($name:ident, |$v:ident| $e:expr) => {
        same!($name: fn f($v: i32) -> i32 { let x = 0.5f32; $e + (x * 8.0) as i32 });
    };
}
own_local!(the_macro_does_not_capture_its_argument, |x| x * 2);

macro_rules! argument_binds {
    ($name:ident, $v:ident, $($statement:stmt);*) => {
        same!($name:
            struct Pair { x: i32, y: i32 }
            fn difference(x: i32, $v: i32) -> i32 { x - $v }
            fn f(n: i32) -> i32 {
                let mut x = n;
                $($statement;)*
                x += 1;
                let (y, $v) = (x, 5);
                for $v in 0..3 { x += $v; }
                let pair = Pair { x, y };
                match difference(pair.x, $v) { 0 => 0, $v => $v * x + pair.y }
            }
        );
    };
}
argument_binds!(an_argument_does_not_capture_the_macro, x, let mut x = 100; x += 7);

macro_rules! over_a_constant {
    ($name:ident, $item:item, $e:expr) => {
        same!($name:
            $item
            fn f(n: i32) -> i32 { let twice = n; twice + $e }
        );
    };
}
over_a_constant!(
    items_are_shared,
    fn thrice(n: i32) -> i32 {
        3 * n
    },
    thrice(4)
);

macro_rules! own_label {
    ($name:ident, $label:lifetime, $exit:expr) => {
        same!($name: fn f(n: i32) -> i32 {
            let mut count = n;
            $label: for _ in 0..3 {
                'next: for _ in 0..5 {
                    count += 1;
                    if count % 4 == 0 { continue 'next; }
                    $exit;
                }
                count += 100;
            }
            count
        });
    };
}
own_label!(labels_stay_apart, 'next, break 'next);

/// Each step is an expansion of its own, whose `t` is written by the same token.
macro_rules! chain {
    ($name:ident, $n:ident, [] [$($lets:tt)*] [$($terms:tt)*]) => {
        same!($name: fn f($n: i32) -> i32 { $($lets)* 0 $($terms)* });
    };
    ($name:ident, $n:ident, [$k:literal $($more:literal)*] [$($lets:tt)*] [$($terms:tt)*]) => {
        chain!($name, $n, [$($more)*] [$($lets)* let t = $n * $k;] [$($terms)* ^ t]);
    };
}
chain!(each_expansion_has_its_own_names, t, [
    1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37
    38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65 66 67 68 69 70 71
] [] []);

macro_rules! grouped {
    ($name:ident, $n:ident, $sum:expr, $choice:expr, $negative:literal, $view:expr, $exit:expr, $cases:pat, $body:block) => {
        same!($name:
            const TABLE: [i32; 4] = [2, 3, 5, 7];
            fn chosen($n: i32) -> i32 { 1 - $choice * 2 }
            fn early($n: i32) -> bool { $exit || true }
            fn block($n: i32) -> i32 $body
            fn f($n: i32) -> i32 {
                let case = match $n { $cases => 1, _ => 2 };
                -$sum * 3 + $negative.max(-9i32) + $view[1] + chosen($n) + early($n) as i32 + block($n) + case
            }
        );
    };
}
grouped!(
    an_expression_stays_whole,
    n,
    n + 1,
    if n > 0 { 4 } else { 9 },
    -2i32,
    &TABLE[1..],
    return n > 0,
    0 | 10,
    { n * n }
);

macro_rules! printing {
    ($v:ident, $format:literal, $e:expr) => {
        #[trilby::kernels]
        mod printing {
            #[kernel]
            fn show(kc: KernelContext, $v: i32) {
                let x = kc.y;
                println!($format);
                println!("own {x}, {}", $e);
            }
        }
    };
}
printing!(x, "given {x}", kc.max_x);

/// `kc` in the last argument is no variable in Rust, and can only mean the macro's.
#[test]
fn a_format_names_the_variables_of_its_own_macro() {
    let dump = printing::module().kernels()[0].dumps()[0].to_string();
    assert!(dump.contains("(kc: KernelContext, x: i32)"), "{dump}");
    assert!(dump.contains(r#"println!("given {}", x);"#), "{dump}");
    assert!(dump.contains(r#"println!("own {}, {}", x_1, "#), "{dump}");
}
