mod plain {}

#[trilby::kernels]
mod needy {
    use super::plain::helper;
}

fn main() {}
