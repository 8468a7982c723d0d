//! The front end's work grows linearly with the text. Allocated bytes stand for it, as they do not
//! depend on what else the machine is doing. They are counted for the whole program, so it has one test.

#![allow(unsafe_code, reason = "an allocator counts the bytes")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use trilby_frontends::kir;

struct Counting(AtomicUsize);

// SAFETY: it passes each call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller has promised the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller has promised the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static BYTES: Counting = Counting(AtomicUsize::new(0));

/// Items, and the body of a kernel. What is between `«` and `»` is repeated, with a number for each `#`.
const SHAPES: [[&str; 2]; 11] = [
    ["const N: usize = 2;", "«let a# = [x; N + 1]; v[0] += a#[0];»"],
    ["trait T { fn f(&self) {} } «struct S#; impl T for S# {}»", "«S#.f();»"],
    ["struct W; «struct S#; impl From<S#> for W { fn from(_: S#) -> W { W } }»", "«W::from(S#);»"],
    ["trait T { fn f(&self) {} } struct S<const N: i32>; «impl T for S<#> {}»", "«S::<#>.f();»"],
    ["struct S; impl S { «fn f#(&self) {}» }", "«S.f#();»"],
    ["fn f<const N: i32>() -> i32 { N }", "«v[0] += f::<#>();»"],
    ["", "«let f# = |y| y + x; v[0] += f#(#);»"],
    ["", "«let f# = |y| y + x;» «v[0] += Some(#).map_or(0, f#);»"],
    ["", "«v[0] += v.iter().map(|y| y + #).sum::<i32>();»"],
    ["enum E { «V#(i32),» }", "v[0] = match E::V0(x) { «E::V#(y) => y + #,» };"],
    ["", "v[0] = match x { «# | 1000# => #,» _ => 0 };"],
];

fn repeated(text: &str, count: usize) -> String {
    let part = |(at, part): (usize, &str)| match at % 2 {
        0 => part.to_string(),
        _ => (0..count).map(|number| part.replace('#', &number.to_string()) + "\n").collect(),
    };
    text.split(['«', '»']).enumerate().map(part).collect()
}

fn work(shape: [&str; 2], count: usize) -> usize {
    let [items, body] = shape.map(|text| repeated(text, count));
    let header = "#[kernel] fn test(kc: KernelContext, a: &mut Array<i32>, x: i32)";
    let text = format!("{items} {header} {{ let v = a.array_view(); {body} }}");
    let before = BYTES.0.load(Relaxed);
    if let Err(errors) = kir::parse("test.kir", &text, &[]) {
        panic!("{}", kir::render("test.kir", &text, &errors));
    }
    BYTES.0.load(Relaxed) - before
}

#[test]
fn work_is_linear() {
    for shape in SHAPES {
        // The first use of the library reads it.
        work(shape, 1);
        let [small, middle, large] = [32, 128, 512].map(|count| work(shape, count));
        // The second step is 4 times the first if the work is linear, and 16 times if it is quadratic.
        assert!(large - middle < 6 * (middle - small), "{shape:?}: {small}, {middle}, {large}");
    }
}
