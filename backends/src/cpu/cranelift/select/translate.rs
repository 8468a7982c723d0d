//! Walks a function of the vector IR, and hands each operation to what selects it.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{
    self, AbiParam, AtomicRmwOp, BlockArg, InstBuilder, Signature, SourceLoc, StackSlotData,
    StackSlotKind, types,
};
use cranelift_codegen::isa::TargetIsa;
use cranelift_entity::SecondaryMap;
use smallvec::{SmallVec, smallvec};
use trilby_ir::{AtomicOp, BinaryOp, Scalar};

use super::memory::Pointer;
use super::{ADDRESS, Pack, Selector, integer, register, scalar_type};
use crate::cpu::abi;
use crate::cpu::cranelift::{clif_block, convention};
use crate::cpu::graph::{Block, Graph, InstData, Value};
use crate::cpu::vir::{self, Known, Memory, Op, Place};

/// `function` in Cranelift's IR, with the same blocks. It has only what the selector has.
pub(in crate::cpu::cranelift) fn translate(
    function: &vir::Function,
    isa: &dyn TargetIsa,
) -> ir::Function {
    let (graph, mut clif) = (&function.graph, ir::Function::new());
    clif.signature = signature(isa, 1);
    let alignment = abi::ALIGNMENT.min(super::REGISTER_BYTES).ilog2() as u8;
    let scratch =
        StackSlotData::new(StackSlotKind::ExplicitSlot, function.scratch_bytes, alignment);
    let scratch = clif.create_sized_stack_slot(scratch);
    (0..graph.block_count()).for_each(|_| _ = clif.dfg.make_block());
    let (cursor, mask) = (FuncCursor::new(&mut clif), integer(function.lane_bytes));
    let select = Selector { cursor, isa, lanes: 1, mask, patterns: Default::default() };
    let mut translator = Translator { graph, select, scratch, packs: SecondaryMap::new() };
    graph.layout.iter().for_each(|&block| translator.block(block));
    clif
}

/// That of a function that takes so many addresses, and gives a word.
fn signature(isa: &dyn TargetIsa, addresses: usize) -> Signature {
    let params = vec![AbiParam::new(ADDRESS); addresses];
    Signature { params, returns: vec![AbiParam::new(types::I32)], call_conv: convention(isa) }
}

struct Translator<'a> {
    graph: &'a Graph<Op>,
    select: Selector<'a>,
    scratch: ir::StackSlot,
    /// A scalar is a pack of one.
    packs: SecondaryMap<Value, Pack>,
}

impl Translator<'_> {
    fn block(&mut self, block: Block) {
        let (graph, own) = (self.graph, clif_block(block));
        self.select.cursor.func.layout.append_block(own);
        self.select.cursor.goto_bottom(own);
        for &param in &graph[block].params {
            let ty = graph.ty(param);
            self.select.lanes = ty.lanes;
            let lane = if ty.is_mask() { self.select.mask } else { scalar_type(ty.lane) };
            let (each, count) = if ty.is_vector() {
                (register(lane), self.select.registers(lane))
            } else {
                (lane, 1)
            };
            let dfg = &mut self.select.cursor.func.dfg;
            self.packs[param] = (0..count).map(|_| dfg.append_block_param(own, each)).collect();
        }
        for data in graph[block].insts.iter().map(|&inst| &graph[inst]) {
            self.select.cursor.set_srcloc(SourceLoc::new(data.provenance.0));
            let results = self.inst(data, &graph[block].successors);
            data.results.iter().zip(results).for_each(|(&result, pack)| self.packs[result] = pack);
        }
    }

    /// Also takes the lanes of `value` as those of the operation.
    fn pack(&mut self, value: Value) -> Pack {
        let ty = self.graph.ty(value);
        self.select.lanes = ty.lanes;
        match self.graph.constant(ty.lane, value) {
            Some(constant) if ty.is_vector() => self.select.splat_constant(constant),
            Some(constant) => smallvec![self.select.constant(constant)],
            None => self.packs[value].clone(),
        }
    }

    fn inst(&mut self, data: &InstData<Op>, successors: &[Block]) -> SmallVec<[Pack; 1]> {
        let graph = self.graph;
        if let Some((place, stored)) = data.access() {
            return self.access(data, place, stored);
        }
        if let (Op::Jump, &[to]) = (data.op, successors) {
            let args: Vec<BlockArg> =
                data.args.iter().flat_map(|&arg| self.kept(arg)).map(BlockArg::from).collect();
            self.select.ins().jump(clif_block(to), &args);
            return SmallVec::new();
        }
        let x: SmallVec<[Pack; 3]> = data.args.iter().map(|&arg| self.pack(arg)).collect();
        let mut values = data.args.iter().chain(&data.results);
        if values.any(|&value| graph.ty(value).is_vector()) {
            return smallvec![self.on_packs(data, &x)];
        }
        let x: SmallVec<[ir::Value; 3]> = x.iter().map(|pack| pack[0]).collect();
        match (data.op, successors) {
            (Op::Branch, &[then, otherwise]) => {
                self.select.ins().brif(x[0], clif_block(then), &[], clif_block(otherwise), &[]);
            }
            (Op::Return, _) => _ = self.select.ins().return_(&x),
            _ => return smallvec![smallvec![self.on_scalars(data, &x)]],
        }
        SmallVec::new()
    }

    /// `value` as a block takes it.
    fn kept(&mut self, value: Value) -> Pack {
        let pack = self.pack(value);
        if self.graph.ty(value).is_mask() { self.select.kept_mask(&pack) } else { pack }
    }

    fn on_scalars(&mut self, data: &InstData<Op>, x: &[ir::Value]) -> ir::Value {
        let (select, result) = (&mut self.select, self.graph.ty(data.results[0]).lane);
        match data.op {
            Op::Unary(op, ty) => select.unary_scalar(op, ty, x[0]),
            Op::Binary(BinaryOp::Mul, ty)
                if let Some(factor) = self.graph.constant(ty.signed(), data.args[1])
                    && ty.is_int() =>
            {
                select.times(x[0], factor.as_int() as i64)
            }
            Op::Binary(op, ty) => select.binary_scalar(op, ty, x[0], x[1]),
            Op::Compare(op, ty) => select.compare_scalar(op, ty, x[0], x[1]),
            Op::MulAdd => select.ins().fma(x[0], x[1], x[2]),
            Op::MulHigh => select.ins().umulhi(x[0], x[1]),
            Op::Cast(from, to) => select.cast_scalar(from, to, x[0]),
            Op::Bitcast => select.retype(x[0], scalar_type(result)),
            Op::Select => select.ins().select(x[0], x[1], x[2]),
            Op::Atomic(op, ty, region) => {
                let flags = select.flags(Memory::Mutable(region));
                match read_modify_write(op, ty) {
                    Some(op) => select.ins().atomic_rmw(scalar_type(ty), flags, op, x[0], x[1]),
                    None => select.ins().atomic_cas(flags, x[0], x[1], x[2]),
                }
            }
            Op::Scratch => select.ins().stack_addr(ADDRESS, self.scratch, 0),
            Op::Call => {
                let signature = select.cursor.func.import_signature(signature(select.isa, 2));
                let call = select.ins().call_indirect(signature, x[0], &x[1..]);
                select.cursor.func.dfg.first_result(call)
            }
            _ => unreachable!("the operation is not on scalars"),
        }
    }

    fn on_packs(&mut self, data: &InstData<Op>, x: &[Pack]) -> Pack {
        let (graph, result) = (self.graph, self.graph.ty(data.results[0]));
        if result.is_vector() {
            self.select.lanes = result.lanes;
        }
        let select = &mut self.select;
        match data.op {
            Op::Splat => select.splat(result.lane, x[0][0]),
            Op::Ramp(stride) => select.ramp(x[0][0], stride),
            Op::Assemble => select.assemble(result.lane, |_, lane| x[lane as usize][0]),
            Op::Extract(lane) => smallvec![select.extract(&x[0], lane)],
            Op::Swap(bits) => select.swap(&x[0], bits),
            Op::Unary(op, ty) => select.unary(op, ty, &x[0]),
            Op::Binary(op @ (BinaryOp::Shl | BinaryOp::Shr), ty) => {
                let count = match graph.known(ty, data.args[1]) {
                    Known::Constant(count) => {
                        select.constant((count.bits() as u32 % ty.bits()).into())
                    }
                    Known::Uniform(count) => {
                        select.resize_scalar(self.packs[count][0], false, types::I32)
                    }
                    Known::Nothing => unreachable!("the selector shifts all lanes alike"),
                };
                select.map(&x[0], |select, x| select.binary_scalar(op, ty, x, count))
            }
            Op::Binary(op, ty) => {
                select.binary(op, ty, (&x[0], &x[1]), graph.constant(ty, data.args[1]))
            }
            Op::Compare(op, ty) => select.compare(op, ty, &x[0], &x[1]),
            Op::MulAdd => select.mul_add(&x[0], &x[1], &x[2]),
            Op::Cast(from, to) => select.cast(from, to, &x[0]),
            Op::Bitcast => select.bitcast(result.lane, &x[0]),
            Op::Select => select.blend(result.lane, &x[0], &x[1], &x[2]),
            Op::Reduce(op, ty) => smallvec![select.reduce(op, ty, &x[0])],
            Op::Any => smallvec![select.any(&x[0])],
            Op::Bits => smallvec![select.bits(&x[0])],
            Op::Mask => select.mask_of(x[0][0]),
            _ => unreachable!("the selector lacks the operation"),
        }
    }

    fn access(
        &mut self,
        data: &InstData<Op>,
        place: Place,
        stored: &[Value],
    ) -> SmallVec<[Pack; 1]> {
        let (base, flags) = (self.pack(place.first.base)[0], self.select.flags(place.first.memory));
        let first = Pointer { base, offset: place.first.offset, flags };
        let indices = place.indices.map(|indices| self.pack(indices));
        let members: SmallVec<[Pack; 1]> = stored.iter().map(|&member| self.pack(member)).collect();
        let ty = self.graph.ty(*stored.first().unwrap_or_else(|| &data.results[0]));
        let (select, shape) = (&mut self.select, (ty.lane, data.results.len() as u32));
        select.lanes = ty.lanes;
        match (&members[..], indices) {
            ([], _) if !ty.is_vector() => {
                return smallvec![smallvec![select.load(scalar_type(ty.lane), first)]];
            }
            ([], None) => return select.load_strided(shape, first, place.step),
            ([], Some(indices)) => {
                return select.gather(shape, |select, lane| {
                    select.indexed(first, &indices, lane, place.step)
                });
            }
            ([scalar], _) if !ty.is_vector() => select.store(scalar[0], first),
            (_, None) => select.store_strided(&members, first, place.step),
            (_, Some(indices)) => select.scatter(&members, |select, lane| {
                select.indexed(first, &indices, lane, place.step)
            }),
        }
        SmallVec::new()
    }
}

/// `None` is a compare and swap.
fn read_modify_write(op: AtomicOp, ty: Scalar) -> Option<AtomicRmwOp> {
    Some(match op {
        AtomicOp::Add => AtomicRmwOp::Add,
        AtomicOp::Min if ty.is_signed() => AtomicRmwOp::Smin,
        AtomicOp::Min => AtomicRmwOp::Umin,
        AtomicOp::Max if ty.is_signed() => AtomicRmwOp::Smax,
        AtomicOp::Max => AtomicRmwOp::Umax,
        AtomicOp::And => AtomicRmwOp::And,
        AtomicOp::Or => AtomicRmwOp::Or,
        AtomicOp::Xor => AtomicRmwOp::Xor,
        AtomicOp::Swap => AtomicRmwOp::Xchg,
        AtomicOp::CompareExchange => return None,
    })
}
