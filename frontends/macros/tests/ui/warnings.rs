#![deny(warnings)]

#[trilby::kernels]
mod careless {
    #[kernel]
    fn idle(kc: KernelContext, x: f32, out: &mut Array<u8>) {
        let doubled = 2.0 * x;
        out.set(kc.x, (x == f32::NAN) as u8);
    }

    #[allow(unused_variables)]
    fn excused(x: f32) {}
}

fn main() {}
