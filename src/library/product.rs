//! The launches of a matrix product on one device: copies of its factors, and then the product.

use trilby_ir::subgroup::SHARE;
use trilby_ir::{Constant, Scalar, Type};

use super::cpu;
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
    /// Whether sums of 8-bit factors may have fewer bits than an `f32`.
    pub(super) fast_sums: bool,
}

/// A kernel that multiplies, and how it wants each factor.
pub(super) struct Method {
    pub(super) program: Program,
    pub(super) kernel: &'static str,
    pub(super) range: [usize; 3],
    /// `None` for a factor that it reads as it is.
    pub(super) layouts: [Option<Layout>; 2],
    /// Its last argument, if it has one after the weights.
    pub(super) count: Option<usize>,
}

/// The sizes of `tiles.kir` or `fragments.kir`.
#[derive(Clone, Copy, PartialEq)]
struct Tile {
    height: usize,
    width: usize,
    depth: usize,
    block: [usize; 2],
}

/// With fewer rows or columns than this, a copy of the other factor costs as much as the product.
pub(super) const THIN: usize = 4;
/// With fewer tiles than this, much of a large GPU would be idle.
const MANY_TILES: usize = 128;
/// What the kernels for a GPU need of it.
const GROUP_ITEMS: u32 = 256;
const SHARED_BYTES: u64 = 32 << 10;
/// What the two largest tiles of `fragments.kir` need.
const LARGE_SHARED_BYTES: u64 = 40 << 10;
const HUGE_SHARED_BYTES: u64 = 120 << 10;

impl Product {
    /// What is done with `c`.
    pub(super) fn access(&self) -> Access {
        if self.beta == 0.0 { Access::Overwrite } else { Access::Update }
    }

    pub(super) fn launches(&self, device: &DeviceInfo) -> Result<Vec<Launch>> {
        let fits = |method: &Method| method.layouts.iter().flatten().all(|it| it.fits(device));
        let method = self.method(device).filter(fits).unwrap_or_else(|| self.plain(device));
        let mut launches = Vec::new();
        let mut make = |layout: &Option<Layout>, factor: &Factor| match layout {
            Some(layout) => layout.make(&mut launches),
            None => Ok(factor.matrix.clone()),
        };
        let factors = [make(&method.layouts[0], &self.a)?, make(&method.layouts[1], &self.b)?];
        launches.push(self.multiply(method, factors.each_ref())?);
        Ok(launches)
    }

    /// The launch of the plainest kernel, which says what the product means.
    pub(super) fn definition(&self, device: &DeviceInfo) -> Result<Launch> {
        self.multiply(self.plain(device), [&self.a.matrix, &self.b.matrix])
    }

    fn method(&self, device: &DeviceInfo) -> Option<Method> {
        let [m, n, k] = self.sizes();
        let is_roomy =
            device.max_group_items >= GROUP_ITEMS && device.max_shared_bytes >= SHARED_BYTES;
        match device.kind {
            _ if m == 0 || n < THIN || k == 0 => None,
            DeviceKind::Cpu => cpu::method(self, device),
            _ if m < THIN || !(is_gpu(device) && is_roomy) => None,
            _ => Some(match device.matrix_factors.iter().find(|&&lane| self.fits(lane)) {
                Some(&lane) => self.fragments(device, lane),
                None => self.tiles(device),
            }),
        }
    }

    /// The rows and the columns of `c`, and the terms of each sum.
    pub(super) fn sizes(&self) -> [usize; 3] {
        let ([m, k], [_, n]) = (self.a.shape(), self.b.shape());
        [m, n, if self.alpha == 0.0 { 0 } else { k }]
    }

    pub(super) fn sum(&self) -> Scalar {
        if scalar(&self.c) == Scalar::F64 { Scalar::F64 } else { Scalar::F32 }
    }

    /// Whether `mul_add_ftz` may lose a subnormal of these sums. Products of `f16`s make none.
    fn flushes(&self, device: &DeviceInfo) -> bool {
        device.guards_mul_add && self.sum() == Scalar::F32 && !self.fits(Scalar::F16)
    }

    /// Whether `lane` has every value that the factors may have. Any wider float has those of 8 bits.
    pub(super) fn fits(&self, lane: Scalar) -> bool {
        let types = [&self.a, &self.b].map(|factor| scalar(&factor.matrix));
        lane.is_real() && types.iter().all(|&ty| ty == lane || ty.size() == 1)
    }

    fn plain(&self, device: &DeviceInfo) -> Method {
        let ([m, n, k], Product { a, b, .. }) = (self.sizes(), self);
        let program = program!("plain.kir", after "result.kir", "underflow.kir");
        let program = program.define("FLUSHES", self.flushes(device));
        let program = program.define("A", scalar(&a.matrix)).define("TRANSPOSE_A", a.transposed);
        let program = program.define("B", scalar(&b.matrix)).define("TRANSPOSE_B", b.transposed);
        Method { program, kernel: "plain", range: [n, m, 1], layouts: [None, None], count: Some(k) }
    }

    fn tiles(&self, device: &DeviceInfo) -> Method {
        let ([m, n, _], sum) = (self.sizes(), self.sum());
        let large = Tile { height: 64, width: 128, depth: 8, block: [2, 2] };
        let small = Tile { height: 64, width: 64, depth: 16, block: [1, 1] };
        let tile = if sum == Scalar::F32 && large.is_filled(m, n) { large } else { small };
        let layout = |factor: Factor| factor.in_vectors(sum, 4, [tile.depth, 1]);
        let program = program!("tiles.kir", after "result.kir", "underflow.kir", "slabs.kir");
        let program = program.define("FLUSHES", self.flushes(device));
        Method {
            program: tile.define(program, m, n).define("Vector", Type::Vector(sum, 4)),
            kernel: "tiles",
            range: tile.range(m, n, 4 * 4),
            layouts: [self.a.transpose(), self.b.clone()].map(|factor| Some(layout(factor))),
            count: None,
        }
    }

    fn fragments(&self, device: &DeviceInfo, lane: Scalar) -> Method {
        let ([m, n, _], Product { a, b, .. }) = (self.sizes(), self);
        let large = Tile { height: 128, width: 128, depth: 64, block: [4, 4] };
        let medium = Tile { height: 64, width: 64, depth: 32, block: [2, 2] };
        let small = Tile { height: 32, width: 32, depth: 32, block: [1, 1] };
        let large = (device.max_shared_bytes >= LARGE_SHARED_BYTES).then_some(large);
        let huge = Tile { height: 128, width: 256, depth: 64, block: [4, 4] };
        let huge = (device.max_shared_bytes >= HUGE_SHARED_BYTES).then_some(huge);
        let mut tiles = huge.into_iter().chain(large).chain([medium]);
        let tile = tiles.find(|tile| tile.is_filled(m, n)).unwrap_or(small);
        // The kernel reads either direction, so a copy keeps the one that there is.
        let layout = |factor: &Factor, [down, across]: [usize; 2]| match factor.transposed {
            true => factor.transpose().in_vectors(lane, 8, [across, down]),
            false => factor.clone().in_vectors(lane, 8, [down, across]),
        };
        let program = program!("fragments.kir", after "result.kir", "slabs.kir");
        // The huge tile has a core to itself, so no other group works while it waits at a barrier.
        let program = program.define("SIDES", if Some(tile) == huge { 2 } else { 1 });
        let program = program.define("Lane", lane).define("Vector", Type::Vector(lane, 8));
        let program =
            program.define("TRANSPOSE_A", a.transposed).define("TRANSPOSE_B", b.transposed);
        Method {
            program: tile.define(program, m, n),
            kernel: "fragments",
            range: tile.range(m, n, SHARE as usize),
            layouts: [layout(a, [1, tile.depth]), layout(b, [tile.depth, 1])].map(Some),
            count: None,
        }
    }

    /// A launch of a kernel that ends as `result.kir` says.
    fn multiply(&self, method: Method, [a, b]: [&Window; 2]) -> Result<Launch> {
        let Method { program, kernel, range, count, .. } = method;
        let program = program.define("Sum", self.sum()).define("Out", scalar(&self.c));
        let program = program.define("READS_C", self.access() == Access::Update);
        let program = program.define("HAS_BIAS", self.bias.is_some()).define("GELU", self.gelu);
        // An empty part of `c` stands for no bias, and takes no memory of its own.
        let none = self.c.slice(0, 0)?.recast(self.c.element().clone(), &[0])?;
        let [a, b, bias] = [a, b, self.bias.as_ref().unwrap_or(&none)].map(|it| (it, Access::Read));
        let weights = [self.alpha, self.beta].map(|weight| Constant::float(self.sum(), weight));
        let count = count.map(|count| Constant::from(count as i32));
        let scalars: Vec<_> = weights.into_iter().chain(count).collect();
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
