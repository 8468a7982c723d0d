//! The launches of a matrix product on one device: copies of its factors, and then the product.

use trilby_ir::subgroup::SHARE;
use trilby_ir::{Constant, Scalar, Type};

use super::factor::{Factor, Layout};
use super::program::{Program, is_gpu, program, scalar};
use crate::storage::{Access, Window};
use crate::task::Launch;
use crate::{DeviceInfo, DeviceKind, Result};

/// `c = gelu(alpha a b + beta c + bias)`.
#[derive(Clone)]
pub(super) struct Product {
    pub(super) a: Factor,
    pub(super) b: Factor,
    pub(super) c: Window,
    pub(super) alpha: f64,
    pub(super) beta: f64,
    pub(super) bias: Option<Window>,
    pub(super) gelu: bool,
}

/// A kernel that multiplies, and how it wants each factor.
struct Method {
    program: Program,
    kernel: &'static str,
    range: [usize; 3],
    layouts: [Layout; 2],
}

/// The sizes of `tiles.kir` or `fragments.kir`.
#[derive(Clone, Copy)]
struct Tile {
    height: usize,
    width: usize,
    depth: usize,
    block: [usize; 2],
}

/// With fewer rows or columns than this, a copy of the other factor costs as much as the product.
const THIN: usize = 4;
/// With fewer tiles than this, much of a large GPU would be idle.
const MANY_TILES: usize = 128;
/// What the kernels for a GPU need of it.
const GROUP_ITEMS: u32 = 256;
const SHARED_BYTES: u64 = 32 << 10;
/// What the large tile of `fragments.kir` needs.
const LARGE_SHARED_BYTES: u64 = 40 << 10;
/// The bytes of A that the CPU works on at once, which any second-level cache holds.
const CACHED_BYTES: usize = 256 << 10;

impl Product {
    /// What is done with `c`.
    pub(super) fn access(&self) -> Access {
        if self.beta == 0.0 { Access::Overwrite } else { Access::Update }
    }

    pub(super) fn launches(&self, device: &DeviceInfo) -> Result<Vec<Launch>> {
        let fits = |method: &Method| method.layouts.iter().all(|layout| layout.fits(device));
        let Some(Method { program, kernel, range, layouts }) = self.method(device).filter(fits)
        else {
            return Ok(vec![self.plain()?]);
        };
        let mut launches = Vec::new();
        let factors = [layouts[0].make(&mut launches)?, layouts[1].make(&mut launches)?];
        launches.push(self.multiply(program, kernel, range, factors.each_ref(), None)?);
        Ok(launches)
    }

    fn method(&self, device: &DeviceInfo) -> Option<Method> {
        let [m, n, k] = self.sizes();
        let is_roomy =
            device.max_group_items >= GROUP_ITEMS && device.max_shared_bytes >= SHARED_BYTES;
        match device.kind {
            _ if m.min(n) < THIN || k == 0 => None,
            DeviceKind::Cpu => Some(self.panels()),
            _ if !(is_gpu(device) && is_roomy) => None,
            _ if device.has_matrix_units && self.fits_halves() => Some(self.fragments(device)),
            _ => Some(self.tiles()),
        }
    }

    /// The rows and the columns of `c`, and the terms of each sum.
    fn sizes(&self) -> [usize; 3] {
        let ([m, k], [_, n]) = (self.a.shape(), self.b.shape());
        [m, n, if self.alpha == 0.0 { 0 } else { k }]
    }

    fn sum(&self) -> Scalar {
        if scalar(&self.c) == Scalar::F64 { Scalar::F64 } else { Scalar::F32 }
    }

    /// Whether `f16` has every value that the factors may have.
    fn fits_halves(&self) -> bool {
        let types = [&self.a, &self.b].map(|factor| scalar(&factor.matrix));
        types.iter().all(|&ty| ty.is_small_float() && ty != Scalar::BF16)
    }

    fn plain(&self) -> Result<Launch> {
        let ([m, n, k], Product { a, b, .. }) = (self.sizes(), self);
        let program = program!("plain.kir", after "result.kir");
        let program = program.define("A", scalar(&a.matrix)).define("TRANSPOSE_A", a.transposed);
        let program = program.define("B", scalar(&b.matrix)).define("TRANSPOSE_B", b.transposed);
        self.multiply(program, "plain", [n, m, 1], [&a.matrix, &b.matrix], Some((k as i32).into()))
    }

    fn panels(&self) -> Method {
        let ([m, n, k], sum) = (self.sizes(), self.sum());
        let (rows, lanes, depth) = (6, 32 / sum.size() as usize, 4);
        let panels = m.div_ceil(rows);
        let blocks = panels.div_ceil((CACHED_BYTES / (rows * k * sum.size() as usize)).max(4));
        let program = program!("panels.kir", after "result.kir");
        Method {
            program: program.define("ROWS", rows).define("LANES", lanes).define("DEPTH", depth),
            kernel: "panels",
            range: [lanes * panels.div_ceil(blocks), n.div_ceil(lanes), blocks],
            layouts: [
                self.a.transpose().in_panels(sum, rows, depth),
                self.b.clone().in_panels(sum, lanes, depth),
            ],
        }
    }

    fn tiles(&self) -> Method {
        let ([m, n, _], sum) = (self.sizes(), self.sum());
        let large = Tile { height: 64, width: 128, depth: 8, block: [2, 2] };
        let small = Tile { height: 64, width: 64, depth: 16, block: [1, 1] };
        let tile = if sum == Scalar::F32 && large.is_filled(m, n) { large } else { small };
        let layout = |factor: Factor| factor.in_vectors(sum, 4, [tile.depth, 1]);
        let program = program!("tiles.kir", after "result.kir", "slabs.kir");
        Method {
            program: tile.define(program, m, n).define("Vector", Type::Vector(sum, 4)),
            kernel: "tiles",
            range: tile.range(m, n, 4 * 4),
            layouts: [layout(self.a.transpose()), layout(self.b.clone())],
        }
    }

    fn fragments(&self, device: &DeviceInfo) -> Method {
        let ([m, n, _], Product { a, b, .. }) = (self.sizes(), self);
        let large = Tile { height: 128, width: 128, depth: 64, block: [4, 4] };
        let medium = Tile { height: 64, width: 64, depth: 32, block: [2, 2] };
        let small = Tile { height: 32, width: 32, depth: 32, block: [1, 1] };
        let large = (device.max_shared_bytes >= LARGE_SHARED_BYTES).then_some(large);
        let mut tiles = large.into_iter().chain([medium]);
        let tile = tiles.find(|tile| tile.is_filled(m, n)).unwrap_or(small);
        // The kernel reads either direction, so a copy keeps the one that there is.
        let layout = |factor: &Factor, [down, across]: [usize; 2]| match factor.transposed {
            true => factor.transpose().in_vectors(Scalar::F16, 8, [across, down]),
            false => factor.clone().in_vectors(Scalar::F16, 8, [down, across]),
        };
        let program = program!("fragments.kir", after "result.kir", "slabs.kir");
        let program =
            program.define("TRANSPOSE_A", a.transposed).define("TRANSPOSE_B", b.transposed);
        Method {
            program: tile.define(program, m, n),
            kernel: "fragments",
            range: tile.range(m, n, SHARE as usize),
            layouts: [layout(a, [1, tile.depth]), layout(b, [tile.depth, 1])],
        }
    }

    /// A launch of a kernel that ends as `result.kir` says.
    fn multiply(
        &self,
        program: Program,
        kernel: &str,
        range: [usize; 3],
        [a, b]: [&Window; 2],
        depth: Option<Constant>,
    ) -> Result<Launch> {
        let program = program.define("Sum", self.sum()).define("Out", scalar(&self.c));
        let program = program.define("READS_C", self.access() == Access::Update);
        let program = program.define("HAS_BIAS", self.bias.is_some()).define("GELU", self.gelu);
        // An empty part of `c` stands for no bias, and takes no memory of its own.
        let none = self.c.slice(0, 0)?.recast(self.c.element().clone(), &[0])?;
        let [a, b, bias] = [a, b, self.bias.as_ref().unwrap_or(&none)].map(|it| (it, Access::Read));
        let weights = [self.alpha, self.beta].map(|weight| Constant::float(self.sum(), weight));
        let scalars: Vec<_> = weights.into_iter().chain(depth).collect();
        program.launch(kernel, range, &[a, b, bias, (&self.c, self.access())], &scalars)
    }
}

impl Tile {
    fn define(self, program: Program, m: usize, n: usize) -> Program {
        let Tile { height, width, depth, block: [down, across] } = self;
        let program =
            program.define("RAGGED", !(m.is_multiple_of(height) && n.is_multiple_of(width)));
        let program = program.define("HEIGHT", height).define("WIDTH", width);
        program.define("DEPTH", depth).define("BLOCK_Y", down).define("BLOCK_X", across)
    }

    fn is_filled(self, m: usize, n: usize) -> bool {
        (m / self.height) * (n / self.width) >= MANY_TILES
    }

    /// A work-item has `sums` of them for each part of its block.
    fn range(self, m: usize, n: usize, sums: usize) -> [usize; 3] {
        let group = self.height * self.width / (sums * self.block[0] * self.block[1]);
        [group * n.div_ceil(self.width), m.div_ceil(self.height), 1]
    }
}
