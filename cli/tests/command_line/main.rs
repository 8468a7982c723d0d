//! Drives the `trilby` binary, each test in a directory of its own.

mod bench;
mod dump;
mod files;
mod run;
mod task;
mod tutorial;

use std::fs;
use std::process::{Command, Output};

use tempfile::TempDir;

const SQUARE: &str = include_str!("../../../examples/kernels/square.kir");

struct Sandbox(TempDir);

impl Sandbox {
    /// A directory with `source` as `k.kir`.
    fn with(source: &str) -> Sandbox {
        let sandbox = Sandbox(tempfile::tempdir().unwrap());
        sandbox.write("k.kir", source);
        sandbox
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_trilby"));
        command.args(line.split_whitespace()).current_dir(&self.0).env("TRILBY_DEVICE", "cpu");
        command
    }

    /// Standard output and standard error, of a command that must exit with `status`.
    #[track_caller]
    fn exits(&self, status: i32, line: &str) -> (String, String) {
        let Output { status: found, stdout, stderr } = self.command(line).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(found.code(), Some(status), "trilby {line}\n{stdout}{stderr}");
        (stdout, stderr)
    }

    #[track_caller]
    fn prints(&self, line: &str) -> String {
        self.exits(0, line).0
    }

    /// The command must exit with `status`, print no result, and name `cause`.
    #[track_caller]
    fn refuses(&self, status: i32, line: &str, cause: &str) {
        let (stdout, stderr) = self.exits(status, line);
        assert_eq!(stdout, "");
        assert_eq!(stderr.lines().filter(|line| line.starts_with("error")).count(), 1, "{stderr}");
        assert!(stderr.contains(cause), "trilby {line}\n{stderr}");
    }
}

#[test]
fn each_listed_device_runs_a_kernel() {
    let sandbox = Sandbox::with(SQUARE);
    let listed = sandbox.prints("devices");
    let ids: Vec<_> = listed.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(ids.contains(&"cpu") && ids.contains(&"interp"), "{listed}");
    for id in ids {
        let line = format!("run k.kir --kernel views numbers=1,-2,3 --device {id}");
        assert_eq!(sandbox.prints(&line), "numbers = [1, 4, 9]\n");
    }
}

#[test]
fn a_variable_caps_the_instruction_set() {
    let with = |isa: &str, line: &str| {
        let output = Sandbox::with("").command(line).env("TRILBY_CPU_ISA", isa).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert!(with("sse4", "devices").contains("128-bit vectors"));
    assert!(!with("avx2", "devices").contains("512-bit vectors"));
    assert_eq!(with("avx512", "devices"), with("", "devices"));
    assert!(
        with("avx3", "devices").contains("TRILBY_CPU_ISA is `avx3`: choose sse4, avx2 or avx512")
    );
}

#[test]
fn check_compiles_every_kernel() {
    let sandbox = Sandbox::with(SQUARE);
    let usage = "ok; reads numbers; writes numbers";
    assert_eq!(sandbox.prints("check k.kir"), format!("accessors: {usage}\nviews: {usage}\n"));
    sandbox.refuses(1, "check none.kir", "none.kir");
    sandbox.refuses(2, "check", "<FILE>");
    sandbox.write("k.kir", "fn helper() {}");
    sandbox.refuses(1, "check k.kir", "no `#[kernel]`");
    sandbox.write("k.kir", &SQUARE.replace("*= arr", "*= array"));
    sandbox.refuses(1, "check k.kir", "k.kir:11:18");
    // Only a pass finds this.
    sandbox.write("k.kir", "#[kernel] fn k(kc: KernelContext) { if kc.x == 0 { kc.barrier(); } }");
    sandbox.refuses(1, "check k.kir", "barrier");
}

#[test]
fn check_warns() {
    let sandbox = Sandbox::with("#[kernel] fn k(kc: KernelContext, x: f32) { let idle = x; }");
    let (out, said) = sandbox.exits(0, "check k.kir");
    assert!(
        out.starts_with("k: ok") && said.starts_with("warning: `idle` is never used"),
        "{said}"
    );
    sandbox.write(
        "k.kir",
        "#[allow(unused)] #[kernel] fn k(kc: KernelContext, x: f32) { let idle = x; }",
    );
    assert_eq!(sandbox.exits(0, "check k.kir").1, "");
}

#[test]
fn defines_give_a_generic_kernel_its_arguments() {
    let sandbox = Sandbox::with(
        "#[kernel] fn k<T, const N: usize = 2>(kc: KernelContext, a: &mut Array<T>) { a.set(kc.x, N as T); }
         #[kernel] fn other(kc: KernelContext) {}",
    );
    assert!(sandbox.prints("check k.kir").starts_with("k: not checked"));
    sandbox.refuses(1, "run k.kir --kernel k a=zeros:2", "the generic kernel `k` needs `T`");
    assert!(sandbox.prints("run k.kir --kernel k -D T=u8 -D N=7 a=zeros:2").contains("[7, 7]"));
}

#[test]
fn modules_are_read_from_their_files_and_never_replaced() {
    let sandbox = Sandbox::with(
        "mod steps;\nuse super::shared::ONE;
         #[kernel] fn k(kc: KernelContext, a: &mut Array<i32>) { a.set(kc.x, steps::after(a.array_view(), ONE)); }",
    );
    sandbox.refuses(1, "check k.kir", "cannot find the file of the module `steps`");
    let steps = "\u{feff}pub fn after(v: &[i32], at: i32) -> i32 {\r\n    v[at] + 1\r\n}\r\n";
    sandbox.write("steps.kir", steps);
    sandbox.write("shared.kir", "pub const ONE: i32 = true;");
    sandbox.refuses(1, "check k.kir", "shared.kir:1:22");
    sandbox.write("shared.kir", "pub const ONE: i32 = 1;");
    sandbox.refuses(1, "run k.kir a=zeros:1", "steps.kir:2:5");
    sandbox.refuses(1, "dump k.kir -o steps.kir", "steps.kir");
    sandbox.refuses(1, "run k.kir a=zeros:2 --out a=steps.kir", "steps.kir");
    assert_eq!(sandbox.read("steps.kir"), steps.as_bytes());
}

#[test]
fn it_tells_its_version_and_its_completions() {
    let sandbox = Sandbox::with("");
    assert_eq!(sandbox.prints("--version"), concat!("trilby ", env!("CARGO_PKG_VERSION"), "\n"));
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        assert!(sandbox.prints(&format!("completions {shell}")).contains("list-passes"), "{shell}");
    }
    sandbox.refuses(2, "completions csh", "possible values: bash");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::with(SQUARE);
    for line in [
        "devices",
        "completions bash",
        "dump k.kir --kernel views",
        "run k.kir --kernel views numbers=1",
        "bench saxpy --small",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = sandbox.command(line);
        let status = command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert_eq!(status.code(), Some(0), "trilby {line}");
    }
}
