//! Takes a kernel through the passes of a GPU. It needs a profile, and no driver.

use std::sync::Arc;

use trilby_passes::Runner;
use trilby_passes::analysis::usage::Usage;
use trilby_passes::gpu::{self, Conditions, needs_reconvergence};
use trilby_passes::lower::Target;
use trilby_passes::reshape::{Obstacle, Tiled, Tiler};

use super::layout::{counts, volume};
use super::log::Log;
use super::profile::Profile;
use super::reshape::Reshape;
use crate::key::{Key, Layout};
use crate::sites::Sites;
use crate::{Error, Format, Listing};

/// A language that shaders are printed in, as one device takes it. Its functions need a deep stack.
pub(crate) trait Dialect: Sized + Send + Sync + 'static {
    /// The shader in `format`, unless that is another back end's.
    fn listing(shader: &Shader<Self>, format: Format) -> Option<Result<Listing, Error>>;

    /// The words that a Vulkan driver is given.
    fn spirv(_: &Shader<Self>) -> Option<Result<Vec<u32>, Error>> {
        None
    }
}

/// A kernel after its last pass, with all that is needed to print it and to launch it.
pub(crate) struct Shader<D> {
    pub(crate) runner: Runner,
    pub(crate) extras: gpu::Shader,
    pub(crate) profile: Arc<Profile<D>>,
    pub(crate) layout: Layout,
    /// What the kernel does with its own buffers, and whether it needs whole groups and subgroups.
    pub(crate) usage: Usage,
    pub(crate) log: Arc<Log>,
    pub(crate) tiling: Tiling,
    /// How many groups it has, if its range is known and the compiler has chosen the work of a thread.
    pub(crate) groups: Option<u64>,
    /// The kernel before it was tiled, and the target that it was lowered for.
    pub(crate) core: Arc<Runner>,
    pub(crate) target: Target,
}

/// How a shader's threads meet the work-items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tiling {
    /// One each, because the code is for any sizes.
    General,
    /// One each, though the sizes are known, for this reason if there is one.
    Untiled(Option<Obstacle>),
    /// The range is this many threads along x, and each takes a tile.
    Tiled { tile: [u32; 3], threads: u32 },
}

impl Tiling {
    /// The threads of a launch with this range.
    pub(crate) fn threads(self, range: [u32; 3]) -> [u32; 3] {
        if let Tiling::Tiled { threads, .. } = self { [threads, 1, 1] } else { range }
    }
}

/// A kernel that has been lowered for a GPU, and may yet be tiled.
pub(crate) struct Lowered<'a, D> {
    core: Arc<Runner>,
    profile: &'a Arc<Profile<D>>,
    target: Target,
    key: &'a Key,
}

impl<'a, D> Lowered<'a, D> {
    pub(crate) fn new(
        mut runner: Runner,
        profile: &'a Arc<Profile<D>>,
        key: &'a Key,
    ) -> Result<Self, Error> {
        let mut target = profile.target;
        if key.layout.misplaces_fragments {
            target.fragments = &[];
        }
        if !profile.reconverges && needs_reconvergence(runner.function()) {
            (target.subgroups, target.fragments) = (false, &[]);
        }
        runner.lower(&target, key.launches())?;
        runner.narrow_to_words()?;
        Ok(Lowered { core: Arc::new(runner), profile, target, key })
    }

    /// Why it has no tiles, though it is specialised. Whoever names a group has chosen how
    /// work-items meet threads, unless a test forces a tile.
    fn obstacle(&self, reshape: Reshape) -> Option<Obstacle> {
        let names_group = self.key.group.is_some() && !matches!(reshape, Reshape::Tile(_));
        Obstacle::of(self.core.function()).or(names_group.then_some(Obstacle::Group))
    }

    /// The shader, with the tile that `reshape` or else `choose` picks, if it can have one.
    pub(crate) fn shader(
        &self,
        reshape: Reshape,
        choose: impl FnOnce(&Tiler) -> Result<Option<Tiled>, Error>,
    ) -> Result<Shader<D>, Error> {
        let Some(known) = &self.key.known else {
            return self.finish(Runner::clone(&self.core), Tiling::General);
        };
        if let Some(obstacle) = self.obstacle(reshape) {
            let mut runner = Runner::clone(&self.core);
            if runner.has_dealt_out_items() {
                runner.widen_threads(known)?;
            }
            return self.finish(runner, Tiling::Untiled(Some(obstacle)));
        }
        let tiler = Tiler::new(&self.core, known)?;
        self.tiled(match reshape {
            Reshape::Tile(tile) => match tiler.tile(tile)? {
                None => tiler.tile([1; 3])?,
                tiled => tiled,
            },
            _ => choose(&tiler)?,
        })
    }

    /// The shader of specialised code, with these tiles or with none.
    pub(crate) fn tiled(&self, tiled: Option<Tiled>) -> Result<Shader<D>, Error> {
        match tiled {
            Some(Tiled { runner, tile, threads, .. }) => {
                self.finish(runner, Tiling::Tiled { tile, threads })
            }
            None => self.finish(Runner::clone(&self.core), Tiling::Untiled(None)),
        }
    }

    fn finish(&self, mut runner: Runner, tiling: Tiling) -> Result<Shader<D>, Error> {
        let (profile, mut layout) = (self.profile, self.key.layout.clone());
        if let Tiling::Tiled { threads, .. } = tiling {
            layout = profile.cover([threads, 1, 1], [Tiler::GROUP, 1, 1], layout);
        }
        let is_shaped = matches!(tiling, Tiling::Tiled { .. }) || runner.has_dealt_out_items();
        let range = self.key.known.as_ref().filter(|_| is_shaped).map(|known| known.range);
        let groups = range.map(|range| volume(counts(tiling.threads(range), layout.threads)));
        let (usage, sites) = (Usage::of(runner.kernel()), Sites::of(runner.kernel()));
        let extras = runner.finish_for_gpu(Conditions {
            quirks: &profile.quirks,
            reconverges: profile.reconverges,
            unrolls: profile.unrolls,
            empty: &layout.empty,
        })?;
        let log = Arc::new(Log { layout: extras.log, sites });
        let (profile, core, target) = (profile.clone(), self.core.clone(), self.target);
        Ok(Shader { runner, extras, profile, layout, usage, log, tiling, groups, core, target })
    }
}
