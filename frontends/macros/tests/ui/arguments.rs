use trilby::{Array, Array2};

#[trilby::kernels]
mod blas {
    #[kernel]
    fn saxpy(kc: KernelContext, a: f32, x: &Array<f32>, y: &mut Array<f32>) {
        y.array_view()[kc.x] += a * x.get(kc.x);
    }
}

fn types(x: &Array<f32>, y: &mut Array<f32>, doubles: &Array<f64>, grid: &mut Array2<f32>) {
    blas::saxpy(2.0, doubles, y);
    blas::saxpy(2.0, x, grid);
    blas::saxpy(2.0, y, x);
}

fn overlap(mut y: Array<f32>) {
    blas::saxpy(2.0, &y, &mut y);
}

fn main() {}
