//! A GPU that needs no driver: it has the passes of a real one, and the interpreter runs its shaders.
//!
//! Dumps use it where there is no GPU, and tests to judge those passes apart from any driver.

use std::sync::Arc;

use trilby_ir::Constant;
use trilby_passes::gpu::Hidden;
use trilby_passes::map::Machine;
use trilby_passes::{Compiled, Runner};

use super::log::Log;
use super::profile::Profile;
use super::reshape::Reshape;
use super::shader::{Dialect, Lowered, Shader, Tiling};
use crate::backend::{Backend, Dispatch, Program, Specialisation};
use crate::interp::Interpreted;
use crate::key::{Key, Layout, Request};
use crate::trace::{self, Code};
use crate::{Buffer, Completion, DeviceInfo, DeviceKind, Error, Memory};

pub(crate) struct Model<D> {
    info: DeviceInfo,
    profile: Arc<Profile<D>>,
    reshape: Reshape,
}

impl<D> Model<D> {
    pub(crate) fn new(
        id: &str,
        name: &str,
        max_shared_bytes: u64,
        profile: Profile<D>,
        reshape: Reshape,
    ) -> Model<D> {
        let detail = "its shaders run on the interpreter".into();
        let info =
            profile.describe(DeviceInfo::host(id, DeviceKind::SoftwareGpu, name.into(), detail));
        Model { info: DeviceInfo { max_shared_bytes, ..info }, profile: Arc::new(profile), reshape }
    }
}

impl<D: Dialect> Backend for Model<D> {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn specialisation(&self) -> Specialisation {
        self.reshape.specialisation()
    }

    fn machine(&self) -> Option<Machine> {
        Some(self.profile.machine(&self.info))
    }

    fn layout(
        &self,
        compiled: &Compiled,
        request: &Request,
        range: [u32; 3],
        group: Option<[u32; 3]>,
    ) -> Layout {
        self.profile.layout(compiled, request, range, group)
    }

    fn generate(
        &self,
        runner: Runner,
        key: &Key,
        _: Option<&Dispatch>,
    ) -> Result<Box<dyn Code>, Error> {
        let lowered = Lowered::new(runner, &self.profile, key)?;
        Ok(Box::new(lowered.shader(self.reshape, |tiler| Ok(tiler.best()?))?))
    }

    fn load(&self, code: &dyn Code) -> Result<Arc<dyn Program>, Error> {
        let shader: &Shader<D> = trace::own(code);
        Ok(Arc::new(Modelled {
            program: Interpreted::new(shader.runner.kernel(), false),
            hidden: shader.extras.hidden.iter().map(|(hidden, _)| hidden).collect(),
            log: shader.log.clone(),
            tiling: shader.tiling,
        }))
    }
}

struct Modelled {
    program: Interpreted,
    hidden: Vec<Hidden>,
    log: Arc<Log>,
    tiling: Tiling,
}

impl Program for Modelled {
    /// The interpreter keeps a time limit itself, so the flag for that is never set.
    fn launch(&self, dispatch: Dispatch) -> Result<Completion, Error> {
        let (mut log, mut expired) = (vec![0u32; self.log.layout.words() as usize], [0u32]);
        let shapes = [[log.len() as u32], [1]];
        let mut extra =
            [(Hidden::Log, &mut log[..], &shapes[0]), (Hidden::Expired, &mut expired, &shapes[1])]
                .map(Some);
        let mut scalars = dispatch.scalars.to_vec();
        let mut buffers: Vec<Buffer> = dispatch.buffers.iter_mut().map(Buffer::reborrow).collect();
        for &hidden in &self.hidden {
            match extra.iter_mut().find_map(|row| row.take_if(|row| row.0 == hidden)) {
                Some((_, words, shape)) => buffers
                    .push(Buffer { memory: Memory::Write(bytemuck::cast_slice_mut(words)), shape }),
                None => scalars.push(Constant::from(1)),
            }
        }
        let range = self.tiling.threads(dispatch.range);
        let whole = Dispatch { range, scalars: &scalars, buffers: &mut buffers, ..dispatch };
        let outcome = self.program.launch(whole)?.wait();
        let read = |mut report| self.log.read(&log).add_to(&mut report).map(|()| report);
        Ok(Completion::done(outcome.and_then(read)))
    }
}
