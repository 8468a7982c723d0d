//! The library's tasks.

use std::f32::consts::FRAC_2_PI;

use bytemuck::cast_slice_mut as cast;
use fastrand::Rng;
use trilby::benchmark::Tolerance;
use trilby::{Result, f8e4m3, f16, library};

use crate::problem::{Buffer, Problem};

/// The greatest `f8e4m3`.
const FP8_RANGE: f32 = 448.0;

fn signed(rng: &mut Rng) -> f32 {
    2.0 * rng.f32() - 1.0
}

/// The size of the right factor's elements that keeps those of the product near 1.
fn weight(n: usize) -> f32 {
    (n as f32).sqrt().recip()
}

pub(super) fn gemm_f32(n: usize) -> Result<Problem> {
    // Sums cancel, so their error is absolute. The baseline's is half of this.
    let (mut all, tolerance) = (Vec::new(), Tolerance::absolute(2e-7 * (n as f64).sqrt()));
    let a = Buffer::random("left", [n, n], signed)?.join::<f32, 2>(&mut all)?;
    let b =
        Buffer::random("right", [n, n], |rng| weight(n) * signed(rng))?.join::<f32, 2>(&mut all)?;
    let mut c = Buffer::output::<f32, _>("product", [n, n], tolerance)?.join::<f32, 2>(&mut all)?;
    let baseline = move |[a, b, c]: [&mut [u8]; 3]| multiply(n, cast(a), cast(b), cast(c));
    let problem = Problem::new(all, baseline);
    Ok(problem.library(move |execution| execution.launch(library::gemm(&a, &b, &mut c))))
}

/// Each row of the product is a sum of rows of `b`, which Rust does in vector registers.
fn multiply(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for (factors, sums) in a.chunks(n).zip(c.chunks_mut(n)) {
        sums.fill(0.0);
        for (factor, terms) in factors.iter().zip(b.chunks(n)) {
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
        }
    }
}

/// The product of widened factors, with each element finished by `finish(sum, column)`.
fn multiply_to_halves(
    n: usize,
    a: &[f32],
    b: &[f32],
    c: &mut [u16],
    finish: impl Fn(f32, usize) -> f32,
) {
    let mut sums = vec![0.0; n * n];
    multiply(n, a, b, &mut sums);
    for (index, (bits, sum)) in c.iter_mut().zip(sums).enumerate() {
        *bits = f16::from_f32(finish(sum, index % n)).to_bits();
    }
}

fn widen(halves: &mut [u8]) -> Vec<f32> {
    cast::<u8, u16>(halves).iter().map(|&bits| f16::from_bits(bits).into()).collect()
}

fn halves<const N: usize>(name: &'static str, shape: [usize; N], size: f32) -> Result<Buffer> {
    Buffer::random(name, shape, |rng| f16::from_f32(size * signed(rng)))
}

fn half_product(n: usize) -> Result<Buffer> {
    // After the error of its sum, an `f16` may round the other way.
    let tolerance = Tolerance { absolute: 1e-6 * (n as f64).sqrt(), relative: 1e-3 };
    Buffer::output::<f16, _>("product", [n, n], tolerance)
}

pub(super) fn gemm_f16(n: usize) -> Result<Problem> {
    let mut all = Vec::new();
    let a = halves("left", [n, n], 1.0)?.join::<f16, 2>(&mut all)?;
    let b = halves("right", [n, n], weight(n))?.join::<f16, 2>(&mut all)?;
    let mut c = half_product(n)?.join::<f16, 2>(&mut all)?;
    let problem = Problem::new(all, move |[a, b, c]| {
        multiply_to_halves(n, &widen(a), &widen(b), cast(c), |sum, _| sum)
    });
    Ok(problem.library(move |execution| execution.launch(library::gemm(&a, &b, &mut c))))
}

pub(super) fn gemm_f16_bias_gelu(n: usize) -> Result<Problem> {
    let mut all = Vec::new();
    let a = halves("left", [n, n], 1.0)?.join::<f16, 2>(&mut all)?;
    let b = halves("right", [n, n], weight(n))?.join::<f16, 2>(&mut all)?;
    let row = halves("bias", [n], 1.0)?.join::<f16, 1>(&mut all)?;
    let mut c = half_product(n)?.join::<f16, 2>(&mut all)?;
    let problem = Problem::new(all, move |[a, b, bias, c]| {
        let bias = widen(bias);
        multiply_to_halves(n, &widen(a), &widen(b), cast(c), |sum, x| gelu(sum + bias[x]))
    });
    Ok(problem.library(move |execution| {
        execution.launch(library::gemm(&a, &b, &mut c).bias(&row).gelu())
    }))
}

fn gelu(x: f32) -> f32 {
    0.5 * x * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh())
}

/// The right factor is stored transposed, which is the one form that cuBLAS takes in 8 bits.
pub(super) fn gemm_fp8(n: usize) -> Result<Problem> {
    let mut all = Vec::new();
    let random = |rng: &mut Rng| f8e4m3::from_f32(FP8_RANGE * signed(rng));
    let scales = [1.0 / FP8_RANGE, weight(n) / FP8_RANGE];
    let a = Buffer::random("left", [n, n], random)?.join::<f8e4m3, 2>(&mut all)?;
    let b = Buffer::random("right", [n, n], random)?.join::<f8e4m3, 2>(&mut all)?;
    let mut c = half_product(n)?.join::<f16, 2>(&mut all)?;
    let problem = Problem::new(all, move |[a, b, c]| {
        let widen = |bits, scale| scale * f8e4m3::from_bits(bits).to_f32();
        let a: Vec<_> = a.iter().map(|&bits| widen(bits, scales[0])).collect();
        let b: Vec<_> = (0..n * n).map(|at| widen(b[at % n * n + at / n], scales[1])).collect();
        multiply_to_halves(n, &a, &b, cast(c), |sum, _| sum)
    });
    Ok(problem.library(move |execution| {
        execution.launch(library::gemm(&a, &b, &mut c).transpose_b().scales(scales[0], scales[1]))
    }))
}

pub(super) fn reduce(n: usize) -> Result<Problem> {
    let mut all = Vec::new();
    let from = Buffer::random("numbers", [n], Rng::f32)?.join::<f32, 1>(&mut all)?;
    let mut to = Buffer::output::<f32, _>("sum", [1], Tolerance::relative(2e-6))?.join(&mut all)?;
    let problem = Problem::new(all, |[numbers, sum]| cast(sum)[0] = add_up(cast(numbers)));
    Ok(problem.library(move |execution| execution.launch(library::sum(&from, &mut to))))
}

/// A running sum in `f32` would stop growing at 2^24.
fn add_up(numbers: &[f32]) -> f32 {
    numbers.iter().copied().map(f64::from).sum::<f64>() as f32
}

pub(super) fn scan(n: usize) -> Result<Problem> {
    let mut all = Vec::new();
    let from = Buffer::random("numbers", [n], |rng| rng.i32(..))?.join::<i32, 1>(&mut all)?;
    let mut to = Buffer::output::<i32, _>("sums", [n], Tolerance::EXACT)?.join(&mut all)?;
    let problem = Problem::new(all, |[numbers, sums]| run_up(cast(numbers), cast(sums)));
    Ok(problem.library(move |execution| execution.launch(library::prefix_sum(&from, &mut to))))
}

fn run_up(numbers: &[i32], sums: &mut [i32]) {
    let mut sum = 0i32;
    for (number, slot) in numbers.iter().zip(sums) {
        sum = sum.wrapping_add(*number);
        *slot = sum;
    }
}

pub(super) fn sort(n: usize) -> Result<Problem> {
    let mut all = Vec::new();
    let from = Buffer::random("keys", [n], |rng| rng.i32(..))?.join::<i32, 1>(&mut all)?;
    let mut to = Buffer::output::<i32, _>("sorted", [n], Tolerance::EXACT)?.join(&mut all)?;
    let problem = Problem::new(all, |[keys, sorted]| {
        sorted.copy_from_slice(keys);
        cast::<u8, i32>(sorted).sort_unstable();
    });
    Ok(problem.library(move |execution| execution.launch(library::sort(&from, &mut to))))
}

/// Each value is its key's position.
pub(super) fn sort_pairs(n: usize) -> Result<Problem> {
    let mut all = Vec::new();
    let keys = Buffer::random("keys", [n], |rng| rng.i32(..))?.join::<i32, 1>(&mut all)?;
    let values = Buffer::input("values", [n], |at| at as i32)?.join::<i32, 1>(&mut all)?;
    let mut result = |name| Buffer::output::<i32, 1>(name, [n], Tolerance::EXACT)?.join(&mut all);
    let (mut sorted, mut order) = (result("sorted")?, result("order")?);
    let problem = Problem::new(all, |buffers: [_; 4]| {
        let [keys, values, sorted, order] = buffers.map(cast::<u8, i32>);
        let mut pairs: Vec<_> = keys.iter().copied().zip(values.iter().copied()).collect();
        pairs.sort_by_key(|pair| pair.0);
        pairs.into_iter().enumerate().for_each(|(at, pair)| (sorted[at], order[at]) = pair);
    });
    Ok(problem.library(move |execution| {
        execution.launch(library::sort_pairs(&keys, &values, &mut sorted, &mut order))
    }))
}

pub(super) fn compact(n: usize) -> Result<Problem> {
    let mut all = Vec::new();
    let items = Buffer::random("items", [n], |rng| rng.i32(..))?.join::<i32, 1>(&mut all)?;
    let flags = Buffer::random("flags", [n], |rng| rng.u8(..2))?.join::<u8, 1>(&mut all)?;
    let mut result =
        |name, n| Buffer::output::<i32, 1>(name, [n], Tolerance::EXACT)?.join(&mut all);
    let (mut kept, mut count) = (result("kept", n)?, result("count", 1)?);
    let problem = Problem::new(all, |[items, flags, kept, count]| {
        cast(count)[0] = keep(cast(items), flags, cast(kept)) as i32;
    });
    Ok(problem.library(move |execution| {
        execution.launch(library::compact(&items, &flags, &mut kept, &mut count))
    }))
}

fn keep(items: &[i32], flags: &[u8], kept: &mut [i32]) -> usize {
    let chosen = items.iter().zip(flags).filter(|(_, flag)| **flag != 0);
    chosen.zip(kept).map(|((item, _), slot)| *slot = *item).count()
}

pub(super) fn argmax(n: usize) -> Result<Problem> {
    let mut all = Vec::new();
    let from = Buffer::random("numbers", [n], Rng::f32)?.join::<f32, 1>(&mut all)?;
    let mut to = Buffer::output::<i32, _>("index", [1], Tolerance::EXACT)?.join(&mut all)?;
    let problem = Problem::new(all, |[numbers, index]| cast(index)[0] = greatest(cast(numbers)));
    Ok(problem.library(move |execution| execution.launch(library::argmax(&from, &mut to))))
}

fn greatest(numbers: &[f32]) -> i32 {
    let better =
        |best: (f32, i32), (&number, at)| if number > best.0 { (number, at) } else { best };
    numbers.iter().zip(0..).fold((f32::NEG_INFINITY, -1), better).1
}
