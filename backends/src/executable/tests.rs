//! The cache, above a back end that compiles as slowly as a test wishes.

use std::sync::{Arc, Barrier};

use trilby_passes::Runner;

use crate::backend::{Backend, Dispatch, Program};
use crate::key::Key;
use crate::trace::Code;
use crate::{Device, DeviceInfo, Error, Executable, Launch};

/// The interpreter, but code for a group of 2 waits twice at `meeting` while it is made.
struct Slow {
    interpreter: Device,
    meeting: Arc<Barrier>,
}

impl Backend for Slow {
    fn info(&self) -> &DeviceInfo {
        self.interpreter.info()
    }

    fn generate(
        &self,
        runner: Runner,
        key: &Key,
        _: Option<&Dispatch>,
    ) -> Result<Box<dyn Code>, Error> {
        if key.group == Some([2, 1, 1]) {
            self.meeting.wait();
            self.meeting.wait();
        }
        self.interpreter.backend.generate(runner, key, None)
    }

    fn load(&self, code: &dyn Code) -> Result<Arc<dyn Program>, Error> {
        self.interpreter.backend.load(code)
    }
}

fn launch(executable: &Executable, size: u32) {
    let launch = Launch { range: Some([4, 1, 1]), group: Some([size, 1, 1]), ..Launch::default() };
    executable.launch(launch).unwrap().wait().unwrap();
}

/// If a compilation held the cache's lock, this would never end.
#[test]
fn other_launches_go_on_while_one_compiles() {
    let text = "#[kernel] fn k(kc: KernelContext) { assert!(kc.local_x < 4); }";
    let source = trilby_frontends::kir::parse("k.kir", text, &[]).unwrap().remove(0);
    let meeting = Arc::new(Barrier::new(2));
    let device =
        Device::on_host(Slow { interpreter: Device::interpreter(), meeting: meeting.clone() });
    let executable = device.load(trilby_passes::compile(source).unwrap().into());
    std::thread::scope(|scope| {
        scope.spawn(|| launch(&executable, 2));
        meeting.wait();
        scope.spawn(|| launch(&executable, 2));
        launch(&executable, 4);
        assert_eq!(executable.compilation().codes, 1);
        meeting.wait();
    });
    assert_eq!(executable.compilation().codes, 2, "two launches that want one code share it");
}
