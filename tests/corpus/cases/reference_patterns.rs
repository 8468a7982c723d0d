//! Patterns through references, `ref`, `..` in structs and tuples, and assignments that destructure.

#[derive(Clone, Copy)]
struct Point {
    x: f32,
    y: f32,
}

#[derive(Clone, Copy)]
enum Shape {
    Circle { centre: Point, radius: f32 },
    Segment(Point, Point),
}

fn shift(shape: &mut Shape, &Point { x: dx, y: dy }: &Point) {
    match shape {
        Shape::Circle { centre: Point { x, y }, .. } => (*x, *y) = (*x + dx, *y + dy),
        Shape::Segment(from, to) => {
            from.x += dx;
            to.y += dy;
        }
    }
}

fn right_edge(shape: &Shape) -> f32 {
    match shape {
        Shape::Circle { centre, radius } => centre.x + radius,
        Shape::Segment(Point { x: a, .. }, Point { x: b, .. }) if a > b => *a,
        &Shape::Segment(.., Point { x, .. }) => x,
    }
}

fn anchor(shape: &Shape) -> &Point {
    let (Shape::Circle { centre: point, .. } | Shape::Segment(point, _)) = shape;
    point
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    let (p, q) = (Point { x: floats[0], y: floats[1] }, Point { x: floats[2], y: floats[3] });
    let circle = Shape::Circle { centre: p, radius: floats[4].abs() };
    let mut shape = if ints[0] < 0 { circle } else { Shape::Segment(p, q) };
    shift(&mut shape, &q);
    if let Shape::Circle { ref mut radius, centre: ref whole @ Point { y, .. } } = shape {
        *radius += whole.x * y;
    }
    out[0] = right_edge(&shape).to_bits();

    let (x, y, first, last);
    Point { x, y } = *anchor(&shape);
    (first, .., last) = (ints[1], ints[2], ints[3], ints[4]);
    [out[1], _, out[2]] = [(x - y).to_bits(), 0, (last - first) as u32];
}
