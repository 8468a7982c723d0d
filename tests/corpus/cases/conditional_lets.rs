//! `if let`, chains of `let`, `while let`, `let else` and `matches!`: a union-find forest.

const NODES: usize = 8;

type Parents = [Option<usize>; NODES];

fn node(code: i32) -> Option<usize> {
    if code < -30 { None } else { Some(code.rem_euclid(NODES as i32) as usize) }
}

fn root(parents: &Parents, mut node: usize) -> usize {
    while let Some(parent) = parents[node] {
        node = parent;
    }
    node
}

fn depth_below(parents: &Parents, start: i32, limit: u32) -> u32 {
    let Some(mut node) = node(start) else { return 99 };
    let mut depth = 0;
    while let Some(parent) = parents[node]
        && depth < limit
    {
        (node, depth) = (parent, depth + 1);
    }
    depth
}

pub fn run(ints: &[i32], _: &[f32], out: &mut [u32]) {
    let mut parents = [None; NODES];
    for edge in 0..7 {
        let (Some(a), Some(b)) = (node(ints[2 * edge]), node(ints[2 * edge + 1])) else {
            out[0] += 1;
            continue;
        };
        if a != b
            && let (a, b) = (root(&parents, a), root(&parents, b))
            && a != b
        {
            parents[a] = Some(b);
        } else if let 0 | 1 = a {
            out[1] += 1;
        } else {
            out[2] += 1;
        }
    }
    if let Some(parent) = parents[0]
        && let Some(grandparent) = parents[parent]
    {
        out[3] = grandparent as u32 + 1;
    }
    out[4] = depth_below(&parents, ints[14], 2);
    out[5] = matches!(parents[1], None | Some(4..)) as u32;
    out[6] = matches!((parents[2], parents[3]), (Some(a), Some(b)) if a <= b) as u32;
}
