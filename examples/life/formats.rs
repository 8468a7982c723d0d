//! Reads RLE, plaintext, Life 1.05 and Life 1.06. The contents tell which, and not the name.

use super::pattern::{Pattern, Run};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Rle,
    /// Rows of `.` and `O`. An empty line is a dead row.
    Plaintext,
    /// Blocks of such rows, each placed by a `#P x y` line.
    Life105,
    /// The x and y of one cell on each line.
    Life106,
}

/// Reads a file's contents. The cells decide the size, as headers are often wrong.
pub(crate) fn parse(bytes: &[u8]) -> Result<Pattern, String> {
    let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim);
    let format = format_of(lines.clone())?;
    let mut reader = Reader::default();
    for (number, line) in (1..).zip(lines) {
        reader.line(format, line).map_err(|cause| format!("line {number}: {cause}"))?;
        if reader.ended {
            break;
        }
    }
    if format == Format::Rle && !reader.ended {
        return Err("the pattern does not end with `!`, so the file may be cut short".into());
    }
    Ok(Pattern::new(reader.runs))
}

fn format_of<'a>(lines: impl Iterator<Item = &'a str>) -> Result<Format, String> {
    let other = |name| Err(format!("this is {name}, and not RLE, plaintext or Life 1.05 or 1.06"));
    let mut has_blocks = false;
    for line in lines.filter(|line| !line.is_empty()) {
        let is_row = line.chars().all(|symbol| ".O*".contains(symbol));
        return match line {
            _ if line.starts_with("#Life 1.05") => Ok(Format::Life105),
            _ if line.starts_with("#Life 1.06") => Ok(Format::Life106),
            _ if line.starts_with("#MCell") => other("the MCell format"),
            _ if line.starts_with("[M2]") => other("the Macrocell format"),
            _ if line.starts_with('<') => other("a web page"),
            _ if line.contains('\0') => other("binary data or UTF-16 text"),
            _ if line.starts_with('#') => {
                has_blocks |= line.starts_with("#P");
                continue;
            }
            _ if is_row && has_blocks => Ok(Format::Life105),
            _ if is_row || line.starts_with('!') => Ok(Format::Plaintext),
            _ if point(line).is_ok() => Ok(Format::Life106),
            _ => Ok(Format::Rle),
        };
    }
    Err("the file holds no pattern".into())
}

#[derive(Default)]
struct Reader {
    runs: Vec<Run>,
    x: i64,
    y: i64,
    /// The digits so far. A line of RLE may end between them and their letter.
    count: Option<u32>,
    /// Whether RLE's header or first cell has been seen, and whether its `!` has.
    started: bool,
    ended: bool,
    /// The width and the height in RLE's header.
    size: Option<(i64, i64)>,
    /// Whether a cell was `.` or `A`. In that notation, each further letter is a further state.
    numbers_states: bool,
    /// The first letter of a cell that was not `b`, `o` or `A`.
    other_letter: Option<char>,
}

impl Reader {
    fn line(&mut self, format: Format, line: &str) -> Result<(), String> {
        let (tag, rest) = line.split_once([' ', '\t']).unwrap_or((line, ""));
        match (format, tag) {
            (_, "#r" | "!Rule:") | (Format::Life105 | Format::Life106, "#R") => {
                check_rule(rest.trim())?
            }
            (Format::Life105, "#P") if rest.is_empty() => (self.x, self.y) = (0, 0),
            (Format::Life105, "#P") => (self.x, self.y) = point(rest)?,
            _ if line.starts_with('#') => {}
            (Format::Plaintext, _) if line.starts_with('!') => {}
            (Format::Plaintext, _) => self.row(line)?,
            _ if line.is_empty() => {}
            (Format::Life105, _) => self.row(line)?,
            (Format::Life106, _) => self.runs.push(point(line).map(|(x, y)| (y, x..x + 1))?),
            (Format::Rle, _) => self.encoded(line)?,
        }
        Ok(())
    }

    fn row(&mut self, line: &str) -> Result<(), String> {
        for (x, symbol) in (self.x..).zip(line.chars()) {
            match symbol {
                '.' => {}
                'O' | 'o' | '*' => self.runs.push((self.y, x..x + 1)),
                _ => return Err(format!("{symbol:?} is not a cell, which is `.`, `O` or `*`")),
            }
        }
        self.y += 1;
        Ok(())
    }

    fn encoded(&mut self, line: &str) -> Result<(), String> {
        let is_first = !std::mem::replace(&mut self.started, true);
        if is_first && line.contains('=') {
            return header(line).map(|size| self.size = size);
        }
        let cells = line.split_once('!').map_or(line, |(cells, _)| cells);
        self.ended = cells != line;
        cells.split_whitespace().flat_map(str::chars).try_for_each(|symbol| self.symbol(symbol))
    }

    fn symbol(&mut self, symbol: char) -> Result<(), String> {
        if let Some(digit) = symbol.to_digit(10) {
            let count = self.count.unwrap_or(0).checked_mul(10).and_then(|n| n.checked_add(digit));
            self.count = Some(count.ok_or("a run is too large for any board")?);
            return Ok(());
        }
        let count = i64::from(self.count.take().unwrap_or(1).max(1));
        match symbol {
            'b' | '.' => self.x += count,
            'o' | 'A' => self.live(count),
            '$' => (self.x, self.y) = (0, self.y + count),
            'B' => return Err(many_states(symbol)),
            // Any other letter marks live cells. But prose is letters too, so they must fit the header.
            _ if symbol.is_ascii_alphabetic() && self.fits_header(count) => {
                self.other_letter.get_or_insert(symbol);
                self.live(count);
            }
            _ if symbol.is_ascii_alphabetic() => {
                return Err(format!(
                    "{symbol:?} is not RLE: letters other than `b` and `o` are live cells only \
                     inside the size that a header gives"
                ));
            }
            _ => return Err(format!("{symbol:?} is not RLE, which has letters, `$` and `!`")),
        }
        self.numbers_states |= matches!(symbol, '.' | 'A');
        self.other_letter.filter(|_| self.numbers_states).map(many_states).map_or(Ok(()), Err)
    }

    fn live(&mut self, count: i64) {
        self.runs.push((self.y, self.x..self.x + count));
        self.x += count;
    }

    fn fits_header(&self, count: i64) -> bool {
        self.size.is_some_and(|(width, height)| self.x + count <= width && self.y < height)
    }
}

fn many_states(symbol: char) -> String {
    format!(
        "{symbol:?} is a cell of a rule with more than two states, such as LifeHistory: \
         the kernels run Conway's B3/S23"
    )
}

fn point(text: &str) -> Result<(i64, i64), String> {
    match text.split_whitespace().map(str::parse::<i32>).collect::<Vec<_>>()[..] {
        [Ok(x), Ok(y)] => Ok((x.into(), y.into())),
        _ => Err("expected an x and a y, each of at most 32 bits".into()),
    }
}

/// Checks the header, and gives its width and height.
fn header(line: &str) -> Result<Option<(i64, i64)>, String> {
    // The rule comes last, and may hold commas of its own.
    let lower = line.to_ascii_lowercase();
    let (size, rule) = line.split_at(lower.find("rule").unwrap_or(line.len()));
    if !size.chars().all(|symbol| "xyXY=, \t0123456789".contains(symbol)) {
        return Err("the header is not of the form `x = 3, y = 3, rule = B3/S23`".into());
    }
    if let Some(rule) = rule.get("rule".len()..) {
        check_rule(rule.trim_matches([' ', '\t', '=', ',']))?;
    }
    Ok(point(&size.replace(|symbol: char| !symbol.is_ascii_digit(), " ")).ok())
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
