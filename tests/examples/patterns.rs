//! Pattern files as people have them.

use crate::life::formats::parse;
use crate::support::{Failed, Trial};

pub(crate) fn trials() -> Vec<Trial> {
    vec![
        Trial::test(
            "patterns::every_spelling_is_the_same_glider",
            every_spelling_is_the_same_glider,
        ),
        Trial::test("patterns::counts_and_centring", counts_and_centring),
        Trial::test("patterns::refusals_name_the_cause", refusals_name_the_cause),
    ]
}

fn picture(file: &[u8], width: usize, height: usize) -> Result<Vec<String>, String> {
    let cells = parse(file)?.centred(width, height)?;
    let row = |row: &[u8]| row.iter().map(|&cell| if cell == 1 { '#' } else { '.' }).collect();
    Ok(cells.chunks(width).map(row).collect())
}

fn every_spelling_is_the_same_glider() -> Result<(), Failed> {
    let files: &[&[u8]] = &[
        b"#N Glider\nx = 3, y = 3, rule = B3/S23\nbob$2bo$3o!\n",
        b"#C Windows\r\nx = 3, y = 3, rule = B3/S23\r\nbo$2b\r\no$3o!\r\n",
        b"#C old Mac\rx = 3, y = 3\rbo$2bo$3o!",
        b"\xef\xbb\xbfx=3,y=3,rule=b3/s23\nbo$2bo$3o!",
        b"x = 3, y = 3, rule = 23/3\nbo$2bo$3o! and some text\n0101\n#C more",
        b"x = 3, y = 3, rule = S23/B3\nbo$2\nbo$3\no!",
        b"x = 3, y = 3, rule = Life\n.A$2.A$3A!",
        b"#O Ekstr\xf6m\n#X y=22\n#r 23/3\n\nx = 3, y = 3\nbo$2bo$3o!",
        b"  #C indented\n  x = 3, y = 3, rule = B3/S23\n\tbo $ 2bo $\n  3o !",
        b"#C cells beyond the size\nx = 1, y = 1\nbo$2bo$3o!",
        b"#C dead margins\nx = 40, y = 40\n7$11bo9b$12bo$10b3o5$!",
        b"bo$2bo$3o!",
        b"#C marked cells\nx = 3, y = 3, rule = B3/S23\nbz$2bx$o2y!",
        b"x = 3, y = 3\nbX$2bO$3o!",
        b"!Name: Glider\r\n!\r\n.O\r\n..O\r\nOOO\r\n",
        b"\n.O.\n..O\nOOO",
        b"#Life 1.05\n#D Two blocks\n#N\n#P -1 1\n***\n\n#P 0 -1\n*\n.*\n",
        b"#Life 1.05\n#R 23/3\n#P\n.*\n..*\n***\n",
        b"#Life 1.06\r\n1 1\r\n0 -1\r\n1 0\r\n-1 1\r\n0\t1\r\n",
    ];
    for file in files {
        let right = [".....", "..#..", "...#.", ".###.", "....."].map(String::from).into();
        assert_eq!(picture(file, 5, 5), Ok(right), "{}", file.escape_ascii());
    }
    Ok(())
}

fn counts_and_centring() -> Result<(), Failed> {
    let dead = ".............";
    assert_eq!(
        picture(b"10o2$o!", 13, 6)?,
        [dead, ".##########..", dead, ".#...........", dead, dead]
    );
    assert_eq!(picture(b"O\n\nO\n", 3, 5)?, ["...", ".#.", "...", ".#.", "..."]);
    assert_eq!(picture(b"x = 0, y = 0, rule = B3/S23\nb!", 2, 1)?, [".."]);
    Ok(())
}

fn refusals_name_the_cause() -> Result<(), Failed> {
    let files: &[(&[u8], &str)] = &[
        (b"x = 1, y = 1, rule = B36/S23\no!", "line 1: the rule `B36/S23` is not supported"),
        (b"x = 1, y = 1, rule = 3/23\no!", "the rule `3/23`"),
        (b"#C\n#r 23/36\nx = 1, y = 1\no!", "line 2: the rule `23/36`"),
        (b"x = 1, y = 1, rule = B3/S23:T9,9\no!", "`B3/S23:T9,9` has a bounded grid"),
        (b"#Life 1.05\n#R 125/36\n#P\n.*\n", "line 2: the rule `125/36`"),
        (b"#Life 1.06\n0 -1\n3\n", "line 3: expected an x and a y"),
        (b"#Life 1.06\n0 99999999999\n", "at most 32 bits"),
        (b"!Name: Blinker\nOXO\n", "line 2: 'X' is not a cell"),
        (b"!Rule: B36/S23\nOOO\n", "line 1: the rule `B36/S23`"),
        (b"[M2] (golly)\n", "Macrocell"),
        (b"<!DOCTYPE html>", "a web page"),
        (b"\xff\xfex\0 \0=\0", "UTF-16"),
        (b"x = 3, y = 3\nbo$2bo$3", "cut short"),
        (b"x = 3, y = 3\nbo$\n2b?!", "line 3: '?' is not RLE"),
        (b"x = 3, y = 3\nA glider!\nbo$2bo$3o!", "line 2: 'g' is a cell of a rule with more"),
        (b"x = 3, y = 3\nthe glider!\nbo$2bo$3o!", "line 2: 'g' is not RLE"),
        (b"hello!", "line 1: 'h' is not RLE"),
        (b"x = 3, y = 1, rule = LifeHistory\n.AC!", "the rule `LifeHistory`"),
        (b"x = 3, y = 1, rule = B2/S/C3\n.AB!", "the rule `B2/S/C3`"),
        (b"x = 3, y = 1\nC.A!", "'C' is a cell of a rule with more than two states"),
        (b"x = 3, y = 1\npA!", "more than two states"),
        (b"x = 3, y = 1, rule = B3/S23\noBo!", "more than two states"),
        (b"width = 3\no!", "the header is not"),
        (b"99999999999999999999999o!", "too large"),
        (b"#C only a comment\n", "no pattern"),
    ];
    for (file, cause) in files {
        let message = parse(file).expect_err(cause);
        assert!(message.contains(cause), "{message}");
    }
    Ok(())
}
