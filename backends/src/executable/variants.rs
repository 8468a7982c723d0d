//! Chooses the code for a launch, and makes it if there is none yet.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use trilby_ir::{Constant, limits};
use trilby_passes::Compiled;
use trilby_passes::analysis::bounds::{LaunchFacts, UnprovedChecks};

use super::{arguments, geometry};
use crate::backend::Program;
use crate::{Device, Error, Launch};

/// Past this many variants for one group, a launch takes any that is safe for it.
const VARIANTS: usize = 4;
/// How many launches are remembered, so that one like them needs no proof.
const RECENT: usize = 8;

/// The work of making an executable's code so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Compilation {
    /// How many variants were made. They differ in their group and in the checks that they keep.
    pub variants: usize,
    /// The time that they took.
    pub time: Duration,
}

/// Which checks the code keeps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Checking {
    /// Those that the launch cannot prove.
    Unproved,
    /// The same, but none of an index or a sub-range.
    NoBounds,
    /// The code is the kernel before any pass, and the interpreter checks as it goes.
    Source,
}

/// The code and the range of a launch; nothing if the range is empty.
type Choice = Option<(Arc<dyn Program>, [u32; 3])>;

pub(super) struct Variants {
    checking: Checking,
    made: Vec<Variant>,
    recent: VecDeque<(Request, Choice)>,
    pub(super) compilation: Compilation,
}

struct Variant {
    group: Option<[u32; 3]>,
    unproved: UnprovedChecks,
    program: Arc<dyn Program>,
}

/// All of a launch that its choice depends on.
struct Request {
    range: Option<[u32; 3]>,
    group: Option<[u32; 3]>,
    scalars: Vec<Constant>,
    /// Those of every buffer, end to end.
    extents: Vec<u32>,
}

impl Request {
    fn of(launch: &Launch) -> Request {
        let extents = launch.buffers.iter().flat_map(|buffer| buffer.shape).copied().collect();
        Request {
            range: launch.range,
            group: launch.group,
            scalars: launch.scalars.to_vec(),
            extents,
        }
    }

    /// No proof looks at a float, so a time step that changes costs nothing. The bounds of a
    /// `#[parallel]` loop may.
    fn is_like(&self, launch: &Launch, floats_matter: bool) -> bool {
        let is_alike = |(a, b): (&Constant, &Constant)| {
            a == b || (!floats_matter && a.ty() == b.ty() && a.ty().is_float())
        };
        (self.range, self.group, self.scalars.len())
            == (launch.range, launch.group, launch.scalars.len())
            && self.scalars.iter().zip(launch.scalars).all(is_alike)
            && self.extents.iter().eq(launch.buffers.iter().flat_map(|buffer| buffer.shape))
    }
}

impl Variants {
    pub(super) fn new(checking: Checking) -> Variants {
        Variants {
            checking,
            made: Vec::new(),
            recent: VecDeque::new(),
            compilation: Compilation::default(),
        }
    }

    /// The buffers of `launch` have been checked.
    pub(super) fn choose(
        &mut self,
        device: &Device,
        compiled: &Compiled,
        launch: &Launch,
    ) -> Result<Choice, Error> {
        let floats_matter = compiled.range().is_some();
        if let Some((_, choice)) =
            self.recent.iter().find(|(request, _)| request.is_like(launch, floats_matter))
        {
            return Ok(choice.clone());
        }
        arguments::check_scalars(compiled.kernel(), launch.scalars)?;
        let range = geometry::range(compiled, launch)?;
        let group = geometry::group(device.info(), compiled, launch.group, range)?;
        let mut choice = None;
        if !range.contains(&0) {
            let shapes: Vec<_> = launch.buffers.iter().map(|buffer| buffer.shape).collect();
            let facts = LaunchFacts { range, group, scalars: launch.scalars, shapes: &shapes };
            choice = Some((self.program(device, compiled, facts)?, range));
        }
        self.recent.truncate(RECENT - 1);
        self.recent.push_front((Request::of(launch), choice.clone()));
        Ok(choice)
    }

    fn program(
        &mut self,
        device: &Device,
        compiled: &Compiled,
        facts: LaunchFacts,
    ) -> Result<Arc<dyn Program>, Error> {
        let function = &compiled.kernel().function;
        let checking = self.checking;
        let kept = |mut unproved: UnprovedChecks| {
            if checking == Checking::NoBounds {
                unproved.trust_bounds(function);
            }
            unproved
        };
        let mut unproved = if checking == Checking::Source {
            UnprovedChecks::default()
        } else {
            kept(UnprovedChecks::of(function, Some(facts)))
        };

        let alike = || self.made.iter().filter(|variant| variant.group == facts.group);
        let is_full = alike().count() >= VARIANTS;
        let safe = alike()
            .filter(|variant| variant.unproved.covers(&unproved))
            .min_by_key(|variant| variant.unproved.count());
        if let Some(variant) = safe.filter(|variant| is_full || variant.unproved == unproved) {
            return Ok(variant.program.clone());
        }
        if is_full {
            unproved = kept(UnprovedChecks::all(function));
        }

        let start = Instant::now();
        let program = limits::with_deep_stack(|| {
            let mut kernel = if checking == Checking::Source {
                compiled.source().clone()
            } else {
                compiled.variant(&unproved)
            };
            kernel.options.group = facts.group;
            device.backend.compile(&kernel)
        })?;
        self.compilation.variants += 1;
        self.compilation.time += start.elapsed();
        self.made.push(Variant { group: facts.group, unproved, program: program.clone() });
        Ok(program)
    }
}
