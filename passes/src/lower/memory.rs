//! Index linearisation: takes every buffer by one index, reads bits as bytes, and measures buffers
//! by their axes.
//!
//! ```text
//! let x = grid.get(y, x);   ──►   let x = grid.get_flat(y * grid.width() + x);
//! ```

use trilby_ir::{
    Access, BinaryOp, CompareOp, Cursor, Function, InstData, Lens, MemoryAccess, Op, Scalar, Type,
    Value, Values, rewrite,
};

pub(super) fn lower(function: &mut Function, keeps_bit_loads: bool) {
    let is_memory = |op: &Op| matches!(op, Op::Private(_) | Op::Shared(_));
    let memory: Vec<_> =
        function.walk(function.body()).filter(|&inst| is_memory(&function[inst].op)).collect();
    rewrite(function, |cursor, inst| {
        let data = cursor[inst].clone();
        if is_memory(&data.op) {
            return Some(Values::new());
        }
        let buffer = data.base()?;
        let Type::Buffer(_, rank, element) = cursor.ty(buffer).clone() else {
            return None;
        };
        let value = match &data.op {
            &Op::Length(lens, _) if lens != Lens::Elements => {
                length(cursor, buffer, rank, &element, lens)
            }
            Op::Load(Access { lens: Lens::Bit, .. }) if !keeps_bit_loads => {
                load_bit(cursor, buffer, data.as_load()?.indices[0])
            }
            op if rank > 1 && op.access()?.lens == Lens::Elements => {
                return Some(flatten(cursor, &data, rank));
            }
            _ => return None,
        };
        Some([value][..].into())
    });
    let body = function.body();
    function[body].insts.splice(..0, memory);
}

fn extent(cursor: &mut Cursor, buffer: Value, axis: u8) -> Value {
    cursor.value(Op::Length(Lens::Elements, axis), &[buffer])
}

/// The launch has made sure that the result fits.
fn length(cursor: &mut Cursor, buffer: Value, rank: u8, element: &Type, lens: Lens) -> Value {
    let mut count = extent(cursor, buffer, 0);
    for axis in 1..rank {
        let extent = extent(cursor, buffer, axis);
        count = cursor.binary(BinaryOp::Mul, count, extent);
    }
    let (items, per) = match lens {
        Lens::Elements | Lens::Flat => return count,
        Lens::Byte => return cursor.binary_int(BinaryOp::Mul, count, element.size().into()),
        Lens::Bit => return cursor.binary_int(BinaryOp::Mul, count, (8 * element.size()).into()),
        Lens::Scalar(scalar) => {
            let each = element.size() / u64::from(scalar.size());
            return cursor.binary_int(BinaryOp::Mul, count, each.into());
        }
        Lens::Vector(_, lanes) => (element.leaf_count() as i128, lanes.into()),
        Lens::Words(..) => unreachable!("nothing measures a buffer in words"),
    };
    // `count * items / per`, in two parts that cannot overflow.
    let [whole, rest] = [BinaryOp::Div, BinaryOp::Rem].map(|op| {
        let part = cursor.binary_int(op, count, per);
        cursor.binary_int(BinaryOp::Mul, part, items)
    });
    let rest =
        if items == 1 { cursor.constant(0) } else { cursor.binary_int(BinaryOp::Div, rest, per) };
    cursor.binary(BinaryOp::Add, whole, rest)
}

fn load_bit(cursor: &mut Cursor, buffer: Value, index: Value) -> Value {
    let position = cursor.binary_int(BinaryOp::Shr, index, 3);
    let byte = cursor.load(Access::indexed(Lens::Byte, 1), buffer, &[position]);
    let (byte, place) =
        (cursor.cast(byte, Scalar::I32), cursor.binary_int(BinaryOp::And, index, 7));
    let shifted = cursor.binary(BinaryOp::Shr, byte, place);
    let bit = cursor.binary_int(BinaryOp::And, shifted, 1);
    cursor.compare_int(CompareOp::Ne, bit, 0)
}

fn flatten(cursor: &mut Cursor, inst: &InstData, rank: u8) -> Values {
    let parts = inst.as_access().expect("the operation is an access");
    let (axes, inner) = parts.indices.split_at(rank.into());
    let flat = cursor.flat_index(parts.base, axes);
    let (mut op, indices) = (inst.op.clone(), &[&[flat], inner].concat());
    let access = op.access_mut().expect("the operation is an access");
    *access = Access { lens: Lens::Flat, path: access.path[usize::from(rank - 1)..].into() };
    cursor.emit(op, &MemoryAccess { indices, ..parts }.operands())
}
