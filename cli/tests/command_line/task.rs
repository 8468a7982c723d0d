//! `trilby task`.

use trilby::{Array, Array2};

use super::Sandbox;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::with("");
    let matrix = Array2::from_shape([2, 3], &[1f32, 2.0, 3.0, 4.0, 5.0, 6.0]).unwrap();
    matrix.save_npy(sandbox.0.path().join("a.npy")).unwrap();
    Array::from([10, -20]).save_npy(sandbox.0.path().join("v.npy")).unwrap();
    sandbox
}

#[test]
fn each_task_gives_its_result() {
    let sandbox = sandbox();
    for (name, result) in [("sum", "-10"), ("min", "-20"), ("max", "10"), ("prefix-sum", "10, -10")]
    {
        let printed = sandbox.prints(&format!("task {name} v.npy --type i64"));
        assert_eq!(printed, format!("{} = [{result}]\n", name.replace('-', "_")));
    }
    let options = "--transpose-b --alpha -1 --bias v.npy --type f8e5m2 --repeat 2";
    sandbox.prints(&format!("task gemm a.npy a.npy {options} --out c.npy --profile p.json"));
    let product = Array2::<f32>::load_npy(sandbox.0.path().join("c.npy")).unwrap();
    assert_eq!(product.to_vec().unwrap(), [-4.0, -52.0, -22.0, -97.0]);
    assert_eq!(sandbox.json("p.json")["kernel_ns"].as_array().unwrap().len(), 2);
}

#[test]
fn mistakes_name_their_cause() {
    let sandbox = sandbox();
    sandbox.refuses(1, "task gemm a.npy a.npy", "`a` is 2x3 and `b` is 2x3");
    sandbox.refuses(1, "task sum none.npy", "none.npy");
    sandbox.refuses(2, "task sum v.npy --type f16", "possible values");
}
