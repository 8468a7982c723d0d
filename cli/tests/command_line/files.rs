//! What every command may and may not do to files, and how it reads them.

use std::fs;

use trilby::{Array, Array2};

use super::Sandbox;

const COPY: &str = "type T = i32;
#[kernel] fn copy(kc: KernelContext, a: &Array<T>, b: &mut Array<T>) { b.set(kc.x, a.get(kc.x)); }";

#[test]
fn no_output_replaces_an_input_or_another_output() {
    let sandbox = Sandbox::with(COPY);
    let path = |name: &str| sandbox.0.path().join(name);
    Array::from([1, 2]).save_npy(path("a.npy")).unwrap();
    Array2::from_shape([1, 2], &[1f32, 2.0]).unwrap().save_npy(path("m.npy")).unwrap();
    fs::create_dir(path("sub")).unwrap();
    let spellings = |name: &str| {
        let mut spellings = vec![name.into(), format!("sub/../{name}"), format!("hard-{name}")];
        fs::hard_link(path(name), path(&spellings[2])).unwrap();
        #[cfg(unix)]
        {
            spellings.push(format!("soft-{name}"));
            std::os::unix::fs::symlink(name, path(&spellings[3])).unwrap();
        }
        spellings
    };
    let (run, gemm) = ("run k.kir a=bits:a.npy b=0,0", "task gemm m.npy m.npy --transpose-b");
    let (out, profile) = (format!("{run} --out b="), format!("{run} --profile "));
    let (product, bias) = (format!("{gemm} --profile "), format!("{gemm} --bias a.npy --profile "));
    for (name, lines) in [
        (
            "k.kir",
            &[
                "dump k.kir --html ",
                "dump k.kir -o ",
                "dump --list-passes k.kir -o ",
                &out,
                &profile,
            ][..],
        ),
        ("a.npy", &[&profile, &bias, "dump k.kir a=a.npy -o ", "task sum a.npy --profile "]),
        ("m.npy", &[&product]),
    ] {
        let before = sandbox.read(name);
        for spelling in spellings(name) {
            for line in lines {
                sandbox.refuses(
                    1,
                    &format!("{line}{spelling}"),
                    &format!("replace the input {name}"),
                );
            }
        }
        assert_eq!(sandbox.read(name), before);
    }

    sandbox.refuses(1, "bench saxpy --small --json a.npy --chart hard-a.npy", "two outputs");
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("new.npy", path("ahead.npy")).unwrap();
        sandbox.refuses(1, &format!("{out}new.npy --profile ahead.npy"), "two outputs");
    }
    // A state may be stepped in one file.
    sandbox.prints(&format!("{out}a.npy"));
}

#[test]
fn a_prefix_says_whether_integers_are_bits() {
    let sandbox = Sandbox::with(COPY);
    Array::from([0x4000u16]).save_npy(sandbox.0.path().join("a.npy")).unwrap();
    let run = "run k.kir -D T=bf16 b=0";
    sandbox.refuses(
        1,
        &format!("{run} a=a.npy"),
        "either the bits of `bf16` values or whole numbers",
    );
    assert_eq!(sandbox.prints(&format!("{run} a=bits:a.npy")), "b = [2.0]\n");
    assert_eq!(sandbox.prints(&format!("{run} a=numbers:a.npy")), "b = [16384.0]\n");
    sandbox.prints(&format!("{run} a=bits:a.npy --out b=b.npy"));
    assert_eq!(sandbox.prints(&format!("{run} a=b.npy")), "b = [2.0]\n");

    Array2::from_shape([1, 1], &[0x40u8])
        .unwrap()
        .save_npy(sandbox.0.path().join("m.npy"))
        .unwrap();
    sandbox.refuses(1, "task gemm m.npy m.npy --type f8e4m3", "bits:FILE.npy");
    let product = sandbox.prints("task gemm bits:m.npy numbers:m.npy --type f8e4m3");
    assert_eq!(product, "gemm = [[128.0]]\n");
}
