//! Places, and views of every lens and origin.

use trilby_ir::{Mutability, Scalar, Type};

use super::{Generator, U32, joined};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Read,
    Write,
}

/// A variable, or a part of what one holds or shows.
#[derive(Clone)]
pub(super) struct Lvalue {
    pub(super) text: String,
    pub(super) ty: Type,
    /// The same place with 0 for each index, which is a short way to its length.
    probe: String,
}

impl Lvalue {
    /// What the variable `name` holds, or what it shows if it is a view.
    pub(super) fn of(name: &str, ty: &Type) -> Lvalue {
        let (text, ty) = match ty {
            Type::View(_, target) if target.is_data() => (format!("(*{name})"), &**target),
            Type::View(_, target) => (name.into(), &**target),
            _ => (name.into(), ty),
        };
        Lvalue { probe: text.clone(), text, ty: ty.clone() }
    }

    pub(super) fn length(&self) -> String {
        match self.ty {
            Type::Array(_, length) => format!("{length}i32"),
            _ => format!("{}.len()", self.probe),
        }
    }

    pub(super) fn at(&self, index: &str) -> Lvalue {
        let ty = self.ty.element().expect("it has elements").clone();
        Lvalue { text: format!("{}[{index}]", self.text), probe: format!("{}[0]", self.probe), ty }
    }
}

type Wanted<'a> = &'a dyn Fn(&Type) -> bool;

fn contains(ty: &Type, wanted: Wanted) -> bool {
    wanted(ty)
        || match ty.element() {
            Some(element) => contains(element, wanted),
            None => ty.members().any(|(member, _)| contains(&member, wanted)),
        }
}

/// The items behind the slices of `target`, and how many slices there are.
fn items_of(target: &Type) -> (&Type, usize) {
    target.element().map(items_of).map_or((target, 0), |(item, rank)| (item, rank + 1))
}

/// A work-item's share of a one-axis buffer. Most lanes make whole vectors of several widths;
/// other elements are an odd number, so that neighbours share words.
fn share(element: &Type) -> u32 {
    match element.as_scalar() {
        Some(Scalar::F16 | Scalar::U16) => 48,
        Some(Scalar::F32 | Scalar::F64 | Scalar::I32 | Scalar::U64) => 12,
        _ => 3,
    }
}

impl Generator<'_> {
    /// A place of a `wanted` type, in one of the first `limit` variables.
    pub(super) fn place(
        &mut self,
        wanted: Wanted,
        to: Use,
        limit: usize,
        depth: usize,
    ) -> Option<Lvalue> {
        let usable = self.scope.variables.iter().take(limit).filter(|variable| {
            let writable = variable
                .ty
                .mutability()
                .map_or(variable.assignable, |found| found == Mutability::Mutable);
            writable || to == Use::Read
        });
        let roots =
            usable.map(|variable| (variable.node, Lvalue::of(&variable.name, &variable.ty)));
        let root = self.elect(roots.filter(|(_, root)| contains(&root.ty, wanted)).collect())?;
        Some(self.descend(root, wanted, depth))
    }

    /// A part of `place` that has a `wanted` type.
    pub(super) fn descend(&mut self, mut place: Lvalue, wanted: Wanted, depth: usize) -> Lvalue {
        while !wanted(&place.ty) {
            if place.ty.element().is_some() {
                place = place.at(&self.index(&place.length(), depth));
                continue;
            }
            let members = (0..).zip(place.ty.members().map(|(member, _)| member));
            let (index, ty) =
                self.pick(&members.filter(|(_, ty)| contains(ty, wanted)).collect::<Vec<_>>());
            let name = place.ty.member_name(index).expect("a field has a name");
            place = Lvalue {
                text: format!("{}.{name}", place.text),
                probe: format!("{}.{name}", place.probe),
                ty,
            };
        }
        place
    }

    /// An index below `length`, of any integer type that holds it.
    pub(super) fn index(&mut self, length: &str, depth: usize) -> String {
        let made = self.node(|this| {
            match (this.below(if this.plan.is_affine { 6 } else { 8 }), depth.checked_sub(1)) {
                (0, _) => format!("{length} - 1"),
                (1, _) => format!("{}i32 % {length}", this.below(4)),
                (2 | 3, Some(depth)) => {
                    format!("{}.rem_euclid({length})", this.value(&Type::I32, depth))
                }
                (4, Some(depth)) => {
                    format!("{}.clamp(0, {length} - 1)", this.value(&Type::I32, depth))
                }
                (5, Some(depth)) => {
                    let ty = this.pick(&["u32", "i64", "u64"]);
                    format!("{} as {ty} % {length} as {ty}", this.value(&U32, depth))
                }
                (6, _) => format!("(h % {length} as u32) as u8"),
                _ => format!("(h >> {}) as i32 % {length}", 1 + this.below(20)),
            }
        });
        made.unwrap_or("0".into())
    }

    /// A view of type `ty` that lives as long as the first `limit` variables, if one can be had.
    pub(super) fn view(&mut self, ty: &Type, limit: usize, depth: usize) -> Option<String> {
        let Type::View(mutability, target) = ty else { unreachable!("`{ty}` is a view") };
        let to = if *mutability == Mutability::Mutable { Use::Write } else { Use::Read };
        let plain = match self.below(3) {
            0 => self.origin(target, to).or_else(|| self.borrow(target, to, limit)),
            _ => self.borrow(target, to, limit).or_else(|| self.origin(target, to)),
        }?;
        if depth == 0 || self.one_in(2) {
            return Some(plain);
        }
        let arm = |this: &mut Self| this.view(ty, limit, depth - 1).unwrap_or(plain.clone());
        Some(self.node(|this| this.choice(1, arm)).unwrap_or(plain))
    }

    /// A view of a variable, of a part of one, or of a sub-range.
    fn borrow(&mut self, target: &Type, to: Use, limit: usize) -> Option<String> {
        let place = self.place(&|found| found.unsize() == *target, to, limit, 1)?;
        let (borrow, text) = (if to == Use::Write { "&mut " } else { "&" }, &place.text);
        let is_view = matches!(place.ty, Type::Slice(_)) && !text.ends_with(']');
        Some(match self.below(5) {
            0 if !target.is_data() => {
                format!("{borrow}{text}[{}..]", self.index(&place.length(), 1))
            }
            1 if !target.is_data() => {
                format!("{borrow}{text}[..{} + 1]", self.index(&place.length(), 1))
            }
            _ if is_view => place.text,
            _ => format!("{borrow}{text}"),
        })
    }

    /// A view that comes straight from a buffer or a table.
    fn origin(&mut self, target: &Type, to: Use) -> Option<String> {
        let (item, rank) = items_of(target);
        let buffered = self.in_kernel() && (*item != Type::BOOL || rank == 1);
        if to == Use::Read && (!buffered || self.one_in(5)) {
            let ty =
                (0..rank.max(1)).fold(item.clone(), |ty, axis| Type::array(ty, 3 - axis as u32));
            return Some(format!("&{}{}", self.table(&ty), if rank == 0 { "[1]" } else { "" }));
        }
        if !buffered {
            return None;
        }
        let own = to == Use::Write || self.one_in(3);
        Some(match self.lens(item, own).filter(|_| rank == 1) {
            Some((element, lens, items)) if own => self.window(&element, &lens, items),
            Some((element, lens, _)) => {
                let rank = 1 + self.below(2);
                format!("{}.{lens}_view()", self.input(&element, rank))
            }
            None if own => self.own_part(item, rank),
            None => self.input_part(item, rank),
        })
    }

    /// Elements that a lens shows as `item`s, that lens, and the items in a work-item's share.
    fn lens(&mut self, item: &Type, own: bool) -> Option<(Type, String, u32)> {
        let (element, lens, bits) = match *item {
            Type::Scalar(Scalar::Bool) => (self.int_type(), "bit".into(), 1),
            _ if self.one_in(3) => return None,
            // An input has at least four elements in a row.
            Type::Vector(_, count) if !own && count > 4 => return None,
            Type::Vector(lane, count)
                if own && !share(&lane.into()).is_multiple_of(count.into()) =>
            {
                return None;
            }
            Type::Vector(lane, _) => (lane.into(), item.to_string(), item.size() * 8),
            // The bytes of a NaN that the kernel has stored are unspecified.
            Type::Scalar(Scalar::U8) => match self.palette_type() {
                element if !own && element != Type::BOOL => (element, "byte".into(), 8),
                _ => (self.int_type(), "byte".into(), 8),
            },
            _ => return None,
        };
        let items =
            share(&element) * (element.size() * 8 / bits.min(8)) as u32 / bits.div_ceil(8) as u32;
        Some((element, lens, items))
    }

    fn own_buffer(&mut self, element: &Type, rank: usize) -> String {
        let count = self.plan.work_items();
        let shapes: [&[u32]; 3] = [&[count * share(element) + 1], &[count, 3], &[count, 2, 3]];
        self.buffer("own", element, shapes[rank - 1])
    }

    fn window(&mut self, element: &Type, lens: &str, items: u32) -> String {
        let buffer = self.own_buffer(element, 1);
        format!("&mut {buffer}.{lens}_view()[id * {items}..(id + 1) * {items}]")
    }

    fn own_part(&mut self, item: &Type, rank: usize) -> String {
        match (rank, self.below(3)) {
            (0, _) => format!("&mut {}", self.cell(item).text),
            (1, 0) => self.window(item, "array", share(item)),
            (1, 1) => format!("&mut {}.flat_view()[id * 3..id * 3 + 3]", self.own_buffer(item, 2)),
            (2, 0) => format!("&mut {}.array_view()[id..=id]", self.own_buffer(item, 2)),
            _ => format!("&mut {}.array_view()[id]", self.own_buffer(item, rank + 1)),
        }
    }

    fn input_part(&mut self, item: &Type, rank: usize) -> String {
        match (rank, self.below(3)) {
            (1, 0) => format!("{}.flat_view()", self.input(item, 2)),
            (1.., 1) => format!("{}.array_view()", self.input(item, rank)),
            _ => {
                let view = format!("{}.array_view()", self.input(item, rank + 1));
                format!("&{view}[{}]", self.index(&format!("{view}.len()"), 1))
            }
        }
    }

    /// The elements of a read-only buffer, where there are buffers.
    pub(super) fn input_view(&mut self) -> Option<Lvalue> {
        let ty = Some(self.palette_type()).filter(|ty| self.in_kernel() && *ty != Type::BOOL)?;
        Some(Lvalue::of(&format!("{}.array_view()", self.input(&ty, 1)), &Type::slice(ty)))
    }

    /// The work-item's own element of a buffer, next to those of its neighbours.
    pub(super) fn cell(&mut self, ty: &Type) -> Lvalue {
        let (axes, count) = (self.plan.axes, self.plan.work_items());
        let text = if *ty == Type::BOOL {
            format!("{}.bit_view()[id + 3]", self.buffer("bits", &U32, &[count / 32 + 2]))
        } else if self.one_in(3) {
            let plane = self.below(2);
            format!(
                "{}.array_view()[{plane} * {count} + id]",
                self.buffer("planes", ty, &[2 * count])
            )
        } else {
            let shape: Vec<_> =
                self.plan.range[..axes].iter().rev().map(|length| length + 1).collect();
            format!(
                "{}.array_view(){}",
                self.buffer("cells", ty, &shape),
                &"[z][y][x]"[9 - 3 * axes..]
            )
        };
        Lvalue::of(&text, ty)
    }

    /// `buffer.set(.., ` or `buffer.get(..`, for an element of the work-item's own row.
    pub(super) fn own_accessor(&mut self, ty: &Type, verb: &str, depth: usize) -> String {
        format!("{}.{verb}(id, {}", self.own_buffer(ty, 2), self.index("3i32", depth))
    }

    pub(super) fn buffer_load(&mut self, ty: &Type, depth: usize) -> String {
        match self.below(6) {
            0 => self.cell(ty).text,
            1 => self.own_accessor(ty, "get", depth) + ")",
            2 => {
                let input = self.input(ty, 1);
                format!("{input}.get({})", self.index(&format!("{input}.len()"), depth))
            }
            _ => {
                let (test, load) = self.stencil(ty, "<");
                format!("(if {test} {{ {load} }} else {{ {} }})", self.value(ty, 0))
            }
        }
    }

    /// A border test, and the load at affine indices that it guards if `below` is `<`.
    pub(super) fn stencil(&mut self, ty: &Type, below: &str) -> (String, String) {
        let rank = 1 + self.below(self.plan.axes);
        let input = self.input(ty, rank);
        let lengths =
            if rank == 1 { &["len"][..] } else { &["depth", "height", "width"][3 - rank..] };
        let (mut tests, mut indices) = (Vec::new(), Vec::new());
        for (id, length) in ["z", "y", "x"][3 - rank..].iter().zip(lengths) {
            let base = match self.below(8) {
                0 => format!("{id} * {}", self.pick(&[2, 3, -1, 1 << 30])),
                1 => format!("{id} + {}", self.uniform()),
                2 => format!("{id} + {}", self.argument(&Type::I32)),
                3 => "y * 3 + x".into(),
                4 => format!("{id} + {}", self.counter()),
                _ => id.to_string(),
            };
            let (offset, length) = (self.rng.i32(-2..=2), format!("{input}.{length}()"));
            let index = format!("{base} + {offset}");
            tests.push(match self.below(4) {
                0 => format!("(({index}) as u32) {below} {length} as u32"),
                1 => format!("!({index} < 0 || !({index} {below} {length}))"),
                2 => format!("{base} >= {} && {base} {below} {length} - {offset}", -offset),
                _ => format!("0 <= {index} && {index} {below} {length}"),
            });
            indices.push(index);
        }
        let load = match self.below(2) {
            0 => format!("{input}.get({})", joined(indices)),
            _ => format!("{input}.array_view()[{}]", indices.join("][")),
        };
        (tests.join(" && "), load)
    }
}
