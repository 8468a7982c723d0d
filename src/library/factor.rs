//! A factor of a matrix product, and the copy of it that a kernel may need.

use trilby_ir::{Scalar, Type, limits};

use super::program::{program, scalar};
use crate::storage::{Access, Window};
use crate::task::Launch;
use crate::{DeviceInfo, Result};

/// A matrix, or its transpose.
#[derive(Clone)]
pub(super) struct Factor {
    pub(super) matrix: Window,
    pub(super) transposed: bool,
}

/// A factor as a kernel takes it, and as `pack.kir` makes it.
pub(super) struct Layout {
    factor: Factor,
    lane: Scalar,
    /// The columns of each panel, if it is cut into those.
    panel: Option<usize>,
    /// The shape of the copy, in numbers or in rows of a panel.
    shape: [usize; 2],
    /// How many of those the kernel takes as one element.
    run: usize,
}

impl Factor {
    pub(super) fn shape(&self) -> [usize; 2] {
        let (shape, first) = (self.matrix.shape(), usize::from(self.transposed));
        [shape[first], shape[1 - first]]
    }

    pub(super) fn transpose(&self) -> Factor {
        Factor { matrix: self.matrix.clone(), transposed: !self.transposed }
    }

    /// With rows of vectors that have so many `lanes`, and padded to a multiple of `tile`.
    pub(super) fn in_vectors(self, lane: Scalar, lanes: usize, tile: [usize; 2]) -> Layout {
        let [height, width] = self.shape();
        let shape = [height.next_multiple_of(tile[0]), width.next_multiple_of(tile[1].max(lanes))];
        Layout { factor: self, lane, panel: None, shape, run: lanes }
    }

    /// In panels of `width` columns, whose rows come `depth` at a time.
    pub(super) fn in_panels(self, lane: Scalar, width: usize, depth: usize) -> Layout {
        let [rows, columns] = self.shape();
        let shape = [columns.div_ceil(width), rows.next_multiple_of(depth)];
        Layout { factor: self, lane, panel: Some(width), shape, run: depth }
    }
}

impl Layout {
    /// An element of the copy.
    fn unit(&self) -> Type {
        self.panel.map_or(self.lane.into(), |width| Type::array(self.lane, width as u32))
    }

    pub(super) fn fits(&self, device: &DeviceInfo) -> bool {
        let count = self.shape[0] as u64 * self.shape[1] as u64;
        count <= limits::LENGTH && count * self.unit().size() <= device.max_buffer_bytes
    }

    /// The factor itself if it is so already, or else a copy, whose launch is added.
    pub(super) fn make(&self, launches: &mut Vec<Launch>) -> Result<Window> {
        let (Factor { matrix, transposed }, [height, width]) = (&self.factor, self.shape);
        let (unit, mut copy) = (self.unit(), matrix.clone());
        if (matrix.element(), *transposed, matrix.shape()) != (&unit, false, &self.shape) {
            copy = Window::zeroed(unit.clone(), &self.shape)?;
            let program = program!("pack.kir").define("From", scalar(matrix));
            let program = program.define("To", self.lane).define("TRANSPOSE", transposed);
            let (program, kernel) = match self.panel {
                Some(columns) => (program.define("PANEL", columns), "cut"),
                None => (program, "pack"),
            };
            let arrays = [(matrix, Access::Read), (&copy, Access::Overwrite)];
            launches.push(program.launch(kernel, [width, height, 1], &arrays, &[])?);
        }
        let element = match self.panel {
            Some(_) => Type::array(unit, self.run as u32),
            None => Type::Vector(self.lane, self.run as u8),
        };
        copy.recast(element, &[height, width / self.run])
    }
}
