//! `const fn` in constants, in lengths and at run time: a CRC whose table is built by a loop.

const POLYNOMIAL: u32 = 0xEDB8_8320;
const BITS: u32 = 4;
const TABLE: [u32; entries(BITS)] = table();
const TAPS: usize = 5;
const BINOMIAL: [i32; TAPS] = [choose(4, 0), choose(4, 1), choose(4, 2), choose(4, 3), 1];

const fn entries(bits: u32) -> usize {
    1 << bits
}

const fn remainder(mut value: u32) -> u32 {
    let mut bit = 0;
    while bit < BITS {
        value = if value & 1 == 1 { (value >> 1) ^ POLYNOMIAL } else { value >> 1 };
        bit += 1;
    }
    value
}

const fn table() -> [u32; entries(BITS)] {
    let mut table = [0; entries(BITS)];
    let mut i = 0;
    while i < table.len() {
        table[i] = remainder(i as u32);
        i += 1;
    }
    table
}

const fn choose(n: i32, k: i32) -> i32 {
    let (mut ways, mut i) = (1, 0);
    loop {
        if i >= k {
            return ways;
        }
        ways = ways * (n - i) / (i + 1);
        i += 1;
    }
}

pub fn run(ints: &[i32], _: &[f32], out: &mut [u32]) {
    let (mut crc, mut blurred) = (u32::MAX, 0);
    for i in 0..TAPS {
        crc = TABLE[((crc ^ ints[i] as u32) % (1 << BITS)) as usize] ^ (crc >> BITS);
        blurred += BINOMIAL[i] * ints[i];
    }
    out[0] = !crc;
    out[1] = blurred as u32;
    out[2] = remainder(ints[5] as u32);
    out[3] = choose(12, ints[6].rem_euclid(12)) as u32;
}
