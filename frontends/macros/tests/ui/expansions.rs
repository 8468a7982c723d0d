macro_rules! inner {
    ($first:ident, $e:expr) => {
        #[trilby::kernels]
        mod clash {
            fn f($first: i32, x: i32) -> i32 {
                $e
            }
        }
    };
}

macro_rules! outer {
    ($e:expr) => {
        inner!(x, $e);
    };
}

outer!(x + 1);

#[trilby::kernels]
mod derives {
    #[derive(Clone, Nonsense)]
    struct Point {
        x: f32,
    }
}

fn main() {}
