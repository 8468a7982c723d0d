#[trilby::kernels]
mod checked {
    struct Body {
        mass: flaot,
    }

    #[kernel]
    fn scale(kc: KernelContext, input: &Array<f32>, bodies: &mut Array<Body>) {
        let v = input.array_view();
        v[kc.x] = v[0] * (kc.x + 1);
        let root = v[0].sqr();
    }
}

#[trilby::kernels]
mod passed {
    #[kernel]
    fn wait(kc: KernelContext) {
        if kc.x == 0 {
            kc.barrier();
        }
    }
}

#[trilby::kernels(fast_math)]
mod with_options {}

#[trilby::kernels]
fn not_a_module() {}

mod included {
    trilby::include_kernels!("wrong.kir");
}

mod missing {
    trilby::include_kernels!("missing.kir");
}

// The items are still there, so these add no errors.
fn main() {
    let mut bodies = trilby::Array::from_slice(&[checked::Body { mass: 1.0 }]).unwrap();
    checked::scale(&trilby::Array::new(1).unwrap(), &mut bodies);
    passed::wait();
    included::wrong(1.0);
    not_a_module();
}
