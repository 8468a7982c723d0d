//! Reads Life patterns in the run-length encoded format, RLE.

use std::ops::Range;

/// The live cells of a pattern.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Pattern {
    /// Each stretch of live cells: its row and its columns. The least of both is 0.
    runs: Vec<(u64, Range<u64>)>,
}

impl Pattern {
    /// The five cells that take 1103 generations to settle.
    pub(crate) const R_PENTOMINO: &[u8] = b"x = 3, y = 3, rule = B3/S23\nb2o$2o$bo!";

    /// Reads a file's contents. The cells decide the size, as headers are often wrong.
    pub(crate) fn parse(bytes: &[u8]) -> Result<Pattern, String> {
        let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
        let mut decoder = Decoder::default();
        for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').split(['\n', '\r'])) {
            decoder.line(line.trim()).map_err(|cause| format!("line {number}: {cause}"))?;
            if decoder.ended {
                return Ok(Pattern::of(decoder.runs));
            }
        }
        Err(match decoder.started {
            true => "the pattern does not end with `!`, so the file may be cut short".into(),
            false => "the file holds no pattern".into(),
        })
    }

    fn of(runs: Vec<(u64, Range<u64>)>) -> Pattern {
        let top = runs.first().map_or(0, |(row, _)| *row);
        let left = runs.iter().map(|(_, columns)| columns.start).min().unwrap_or(0);
        let moved = |(row, run): (u64, Range<u64>)| (row - top, run.start - left..run.end - left);
        Pattern { runs: runs.into_iter().map(moved).collect() }
    }

    /// The width and height of the box round its live cells.
    pub(crate) fn size(&self) -> (u64, u64) {
        let width = self.runs.iter().map(|(_, columns)| columns.end).max().unwrap_or(0);
        (width, self.runs.last().map_or(0, |(row, _)| row + 1))
    }

    /// A board with the pattern in its centre: a byte for each cell, row by row.
    pub(crate) fn centred(&self, width: usize, height: usize) -> Result<Vec<u8>, String> {
        let (wide, high) = self.size();
        // The border never changes, so no live cell may lie on it.
        if !self.runs.is_empty() && (wide + 2 > width as u64 || high + 2 > height as u64) {
            return Err(format!(
                "the pattern's size is {wide}x{high}, which is too large for a board of \
                 {width}x{height}: with its border, it needs {}x{}",
                wide + 2,
                high + 2
            ));
        }
        let (left, top) = ((width - wide as usize) / 2, (height - high as usize) / 2);
        let mut cells = vec![0; width * height];
        for (row, columns) in &self.runs {
            let origin = (top + *row as usize) * width + left;
            cells[origin + columns.start as usize..origin + columns.end as usize].fill(1);
        }
        Ok(cells)
    }
}

#[derive(Default)]
struct Decoder {
    runs: Vec<(u64, Range<u64>)>,
    x: u64,
    y: u64,
    /// The digits so far. A line may end between them and their letter.
    count: Option<u32>,
    /// Whether the header or a cell has been seen.
    started: bool,
    ended: bool,
}

impl Decoder {
    fn line(&mut self, line: &str) -> Result<(), String> {
        if let Some(format) = other_format(line).filter(|_| !self.started) {
            return Err(format!("this is {format}, and only RLE is read"));
        }
        if let Some(rule) = line.strip_prefix("#r ") {
            return check_rule(rule.trim());
        }
        if line.is_empty() || line.starts_with('#') {
            return Ok(());
        }
        let is_first = !std::mem::replace(&mut self.started, true);
        if is_first && line.contains('=') {
            return check_header(line);
        }
        for symbol in line.chars().filter(|symbol| !symbol.is_whitespace()) {
            if symbol == '!' {
                self.ended = true;
                break;
            }
            self.symbol(symbol)?;
        }
        Ok(())
    }

    fn symbol(&mut self, symbol: char) -> Result<(), String> {
        if let Some(digit) = symbol.to_digit(10) {
            let count = self.count.unwrap_or(0).checked_mul(10).and_then(|n| n.checked_add(digit));
            self.count = Some(count.ok_or("a run is too large for any board")?);
            return Ok(());
        }
        let count = u64::from(self.count.take().unwrap_or(1).max(1));
        match symbol {
            'b' | '.' => self.x += count,
            'o' | 'A' => {
                self.runs.push((self.y, self.x..self.x + count));
                self.x += count;
            }
            '$' => (self.x, self.y) = (0, self.y + count),
            _ => return Err(format!("{symbol:?} is not RLE, which has `b`, `o`, `$` and `!`")),
        }
        Ok(())
    }
}

/// The format that starts with `line`, if that is not RLE.
fn other_format(line: &str) -> Option<&'static str> {
    let is_picture = !line.is_empty() && line.chars().all(|symbol| ".O*".contains(symbol));
    let formats = [
        ("#Life 1.05", "the Life 1.05 format"),
        ("#Life 1.06", "the Life 1.06 format"),
        ("#MCell", "the MCell format"),
        ("[M2]", "the Macrocell format"),
        ("<", "a web page"),
        (if is_picture { "" } else { "!" }, "the plaintext (.cells) format"),
    ];
    let named = formats.into_iter().find(|(start, _)| line.starts_with(start));
    named.map(|(_, name)| name).or(line.contains('\0').then_some("binary data or UTF-16 text"))
}

fn check_header(line: &str) -> Result<(), String> {
    // The rule comes last, and may hold commas of its own.
    let lower = line.to_ascii_lowercase();
    let (size, rule) = line.split_at(lower.find("rule").unwrap_or(line.len()));
    if !size.chars().all(|symbol| "xyXY=, \t0123456789".contains(symbol)) {
        return Err("the header is not of the form `x = 3, y = 3, rule = B3/S23`".into());
    }
    match rule.get("rule".len()..) {
        Some(rule) => check_rule(rule.trim_matches([' ', '\t', '=', ','])),
        None => Ok(()),
    }
}

fn check_rule(rule: &str) -> Result<(), String> {
    let plain = rule.to_ascii_lowercase().replace([' ', '\''], "").replace("32", "23");
    let conway = ["b3/s23", "b3s23", "s23/b3", "s23b3", "23/3", "life", "conway", "conwayslife"];
    if conway.contains(&plain.as_str()) {
        return Ok(());
    }
    let grid = if rule.contains(':') { " has a bounded grid, which" } else { "" };
    Err(format!("the rule `{rule}`{grid} is not supported: the kernels run Conway's B3/S23"))
}
