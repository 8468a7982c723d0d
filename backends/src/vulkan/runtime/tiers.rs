//! A kernel's general code, and code that is made for the sizes of launches that repeat.

use std::sync::{Arc, Mutex};

use trilby_ir::{Constant, limits};
use trilby_passes::reshape::{Known, Tiled, Tiler, estimate, specialise};

use super::call::Call;
use super::context::lock;
use super::variants::{Request, Variants};
use super::{shape, tuning};
use crate::backend::{Dispatch, Program};
use crate::vulkan::Reshape;
use crate::vulkan::codegen::Skew;
use crate::{Completion, Error};

/// A launch with fewer work-items is not even looked at.
const MIN_ITEMS: u64 = 1 << 12;
/// The least cost, by [`estimate`], of a launch that better code could speed up: some microseconds.
const MIN_COST: f64 = (1u64 << 24) as f64;
/// The cost of all launches so far at which they get their own code.
const HOT_COST: f64 = (1u64 << 31) as f64;
/// The launches that one in a recording counts for.
const REPLAYS: u32 = 64;
/// How many kinds of launch get their own code, and how many others are remembered.
const MAX_KINDS: usize = 8;
/// A scalar that has changed this often is left a variable.
const MAX_CHANGES: u8 = 3;

/// Code for one kind of launch.
pub(super) struct Special {
    variants: Variants,
    /// Its own range, if it is tiled.
    threads: Option<u32>,
}

impl Special {
    pub(super) fn bind(&self, request: &Request) -> Result<Call, Error> {
        let range = self.threads.map_or(request.range, |threads| [threads, 1, 1]);
        self.variants.bind(&Request { range, ..*request })
    }
}

/// A kind of launch that has no code of its own yet.
struct Warming {
    known: Known,
    launches: u32,
    cost: Option<f64>,
}

#[derive(Default)]
struct History {
    /// There is no code where it would pass a limit that the general code does not.
    special: Vec<(Known, Option<Arc<Special>>)>,
    /// The latest is last.
    warming: Vec<Warming>,
    /// How often each scalar has made a launch new.
    changes: Vec<u8>,
}

pub(super) struct Tiers {
    general: Variants,
    reshape: Reshape,
    history: Mutex<History>,
}

impl Tiers {
    pub(super) fn new(general: Variants, reshape: Reshape) -> Tiers {
        Tiers { general, reshape, history: Mutex::default() }
    }

    pub(super) fn call(&self, dispatch: &Dispatch, recorded: bool) -> Result<Call, Error> {
        let operands = Request::operands(dispatch);
        let request =
            Request { range: dispatch.range, scalars: dispatch.scalars, operands: &operands };
        let call = match self.special(&request, recorded)? {
            Some(special) => special.bind(&request),
            None => self.general.bind(&request),
        };
        Ok(Call { timed: dispatch.timed, ..call? })
    }

    fn special(&self, request: &Request, recorded: bool) -> Result<Option<Arc<Special>>, Error> {
        let forced = matches!(self.reshape, Reshape::Tile(_));
        if self.reshape == Reshape::Off || (!forced && shape::items(request.range) < MIN_ITEMS) {
            return Ok(None);
        }
        let variant = self.general.variant(request);
        let aligned = variant.skew != Skew::Narrow;
        let history = &mut *lock(&self.history);
        if let Some((_, special)) =
            history.special.iter().find(|(known, _)| fits(known, request, aligned))
        {
            return Ok(special.clone());
        }
        if history.special.len() == MAX_KINDS || !variant.vacant.is_empty() {
            return Ok(None);
        }
        let warming = history.warming(request, aligned);
        warming.launches = warming.launches.saturating_add(if recorded { REPLAYS } else { 1 });
        if !forced && !self.is_hot(warming) {
            return Ok(None);
        }
        let known = warming.known.clone();
        // What the buffers hold while launches are recorded is not what they will run on.
        let special =
            match limits::with_deep_stack(|| self.make(&known, (!recorded).then_some(request))) {
                Err(Error::Limit(_)) => None,
                made => Some(Arc::new(made?)),
            };
        history.special.push((known, special.clone()));
        Ok(special)
    }

    fn is_hot(&self, warming: &mut Warming) -> bool {
        let tunes = self.reshape == Reshape::Tune;
        if warming.launches < 2 && !tunes {
            return false;
        }
        let (core, known) = (&self.general.core.kernel.function, &warming.known);
        let cost = *warming.cost.get_or_insert_with(|| {
            limits::with_deep_stack(|| estimate(&specialise(core, known)))
                * shape::items(known.range) as f64
        });
        cost >= MIN_COST && (tunes || cost * f64::from(warming.launches) >= HOT_COST)
    }

    /// `trial` is a launch that may be run on copies of its buffers.
    fn make(&self, known: &Known, trial: Option<&Request>) -> Result<Special, Error> {
        let core = &self.general.core;
        let function = specialise(&core.kernel.function, known);
        let tiler = Tiler::new(&function, known);
        let build = |tiled: Option<Tiled>| {
            let threads = tiled.as_ref().map(|tiled| tiled.threads);
            let core =
                tiled.map_or_else(|| core.with_code(function.clone()), |tiled| core.tiled(tiled));
            Ok(Special { variants: self.general.for_core(core)?, threads })
        };
        let Some(tiler) = tiler else { return build(None) };
        match self.reshape {
            Reshape::Tile(tile) => build(tiler.tile(tile).or_else(|| tiler.tile([1, 1]))),
            // Whoever names a group has chosen how work-items meet threads.
            _ if core.kernel.options.group.is_some() => build(None),
            Reshape::Tune => self.tune(&tiler, known, trial, build),
            _ => build(tiler.best()),
        }
    }

    /// The tiling that was fastest in an earlier run, or else is so now.
    fn tune(
        &self,
        tiler: &Tiler,
        known: &Known,
        trial: Option<&Request>,
        build: impl Fn(Option<Tiled>) -> Result<Special, Error>,
    ) -> Result<Special, Error> {
        let (stream, shader) = (&self.general.stream, self.general.usual_shader()?);
        let entry = stream.context.cache.as_ref().map(|cache| cache.entry((&shader, known)));
        if let Some(&[x, y]) = entry.as_ref().and_then(|entry| entry.load()).as_deref() {
            return build((x > 0).then(|| tiler.tile([x.into(), y.into()])).flatten());
        }
        let Some(request) = trial else { return build(tiler.best()) };
        let scratch = tuning::Scratch::new(stream, request, &self.general.core.usage)?;
        let mut timed = Vec::new();
        for tiled in tiler.candidates().into_iter().map(Some).chain([None]) {
            let tile = tiled.as_ref().map_or([0; 2], |tiled| tiled.tile.map(|extent| extent as u8));
            timed.push((tile, build(tiled)?));
        }
        let calls = timed.iter().map(|(_, special)| special.bind(&scratch.request()));
        let fastest = scratch.race(calls.collect::<Result<_, _>>()?)?;
        let (tile, special) = timed.swap_remove(fastest);
        _ = entry.map(|entry| entry.store(&tile));
        Ok(special)
    }
}

impl Program for Tiers {
    fn launch(&self, dispatch: Dispatch) -> Result<Completion, Error> {
        self.general.stream.launch(&self.call(&dispatch, false)?)
    }
}

fn has_sizes(known: &Known, request: &Request) -> bool {
    known.range == request.range
        && known.shapes.iter().zip(request.operands).all(|(shape, operand)| shape == operand.shape)
}

fn differs((known, given): (&Option<Constant>, &Constant)) -> bool {
    known.is_some_and(|known| known != *given)
}

fn fits(known: &Known, request: &Request, aligned: bool) -> bool {
    known.aligned == aligned
        && has_sizes(known, request)
        && !known.scalars.iter().zip(request.scalars).any(differs)
}

impl History {
    fn warming(&mut self, request: &Request, aligned: bool) -> &mut Warming {
        if let Some(at) = self.warming.iter().position(|seen| fits(&seen.known, request, aligned)) {
            return &mut self.warming[at];
        }
        self.changes.resize(request.scalars.len(), 0);
        if let Some(last) = self.warming.last().filter(|last| has_sizes(&last.known, request)) {
            for (changes, pair) in
                self.changes.iter_mut().zip(last.known.scalars.iter().zip(request.scalars))
            {
                *changes = changes.saturating_add(differs(pair).into());
            }
        }
        // A float decides no index and no count, so it is not worth a pipeline.
        let steady = |(&scalar, &changes): (&Constant, &u8)| {
            (changes < MAX_CHANGES && !scalar.ty().is_float()).then_some(scalar)
        };
        let known = Known {
            range: request.range,
            scalars: request.scalars.iter().zip(&self.changes).map(steady).collect(),
            shapes: request.operands.iter().map(|operand| operand.shape.to_vec()).collect(),
            aligned,
        };
        if self.warming.len() == MAX_KINDS {
            self.warming.remove(0);
        }
        self.warming.push_mut(Warming { known, launches: 0, cost: None })
    }
}
