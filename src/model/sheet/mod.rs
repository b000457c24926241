//! Columns of numbers, as spreadsheets and instruments save them. What could be read in two ways is refused.

mod labels;
mod pairs;
mod wide;

use csv::StringRecord;
use itertools::Itertools;

pub use labels::{Column, Header, without_unit};
pub use wide::Wide;

use super::item::shortened;
use super::numeral::{Decimal, is_number};

/// The column separators to try. A blank stands for any run of blanks and tabs.
const SEPARATORS: [u8; 5] = *b";\t,| ";
/// The rows at the top of a file from which its layout is judged.
const SAMPLE: usize = 5000;

pub struct Flaw {
    pub line: Option<usize>,
    pub message: String,
}

/// A row with at least one cell that is not empty.
struct Row {
    line: usize,
    /// Where the row starts in the text.
    byte: usize,
    record: StringRecord,
}

pub struct Sheet {
    /// The file's text with plain line feeds, which is what `csv` counts.
    text: String,
}

/// The numbers of some columns.
pub struct Columns {
    /// The line of each row.
    pub lines: Vec<usize>,
    /// The cells, row after row. One that is empty is NaN.
    pub cells: Vec<f64>,
}

fn trimmed(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || c == '"')
}

impl Row {
    fn cells(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.record.iter().map(trimmed)
    }

    fn cell(&self, column: usize) -> &str {
        self.record.get(column).map_or("", trimmed)
    }

    fn numbers(&self) -> impl Iterator<Item = &str> {
        self.cells().filter(|cell| is_number(cell))
    }

    fn has_number(&self) -> bool {
        self.numbers().next().is_some()
    }
}

impl Sheet {
    pub fn new(text: &str) -> Self {
        Self { text: text.replace("\r\n", "\n").replace('\r', "\n") }
    }

    /// The rows as cut by this separator, without empty rows and comments.
    fn rows(&self, separator: u8) -> impl Iterator<Item = Row> {
        let bytes = self.text.as_bytes();
        let reader =
            csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(bytes);
        // Text in memory, in rows of any length, gives no errors.
        reader.into_records().flatten().filter_map(move |record| {
            // A record's position is that of the empty lines before it.
            let (line, byte) = record.position().map(|at| (at.line() as usize, at.byte() as usize))?;
            let skipped = bytes[byte..].iter().take_while(|&&byte| byte == b'\n').count();
            let record = match separator {
                b' ' => record.iter().flat_map(str::split_ascii_whitespace).collect(),
                _ => record,
            };
            let row = Row { line: line + skipped, byte: byte + skipped, record };
            (row.cells().any(|cell| !cell.is_empty()) && !bytes[row.byte..].starts_with(b"# ")).then_some(row)
        })
    }

    fn flaw(&self, line: usize, cause: &str) -> Flaw {
        let written = shortened(self.text.lines().nth(line - 1).unwrap_or_default().trim());
        Flaw { line: Some(line), message: format!("`{written}` {cause}") }
    }

    /// The sum of the rows' scores, for each separator that the text has and that scores at all.
    fn scores(&self, score: fn(&Row) -> usize) -> Vec<(u8, usize)> {
        let present = SEPARATORS.into_iter().filter(|&it| it == b' ' || self.text.as_bytes().contains(&it));
        let sum = |separator| self.rows(separator).take(SAMPLE).map(|row| score(&row)).sum();
        present.map(|separator| (separator, sum(separator))).filter(|it| it.1 > 0).collect()
    }

    /// The separator with the highest of the `scores`. Any other with that score must give the same numbers.
    fn best(&self, scores: Vec<(u8, usize)>, score: fn(&Row) -> usize) -> Result<Option<u8>, Flaw> {
        let best = scores.into_iter().max_set_by_key(|it| it.1);
        let Some((&(separator, _), rivals)) = best.split_first() else { return Ok(None) };
        let scoring = |separator| self.rows(separator).take(SAMPLE).filter(move |row| score(row) > 0);
        for &(rival, _) in rivals {
            let differ = |(own, other): &(Row, Row)| own.line != other.line || own.numbers().ne(other.numbers());
            if let Some((row, _)) = scoring(separator).zip(scoring(rival)).find(differ) {
                let cause = "has an ambiguous separator; put `;` between the columns of every row";
                return Err(self.flaw(row.line, cause));
            }
        }
        Ok(Some(separator))
    }
}

/// Collects numbers while it is still open which decimal mark they have.
struct Numbers {
    /// Semicolons go with decimal commas, and the other separators with decimal points.
    usual: Decimal,
    lines: Vec<usize>,
    /// For each decimal mark, either all the numbers or the first line that rules the mark out.
    readings: [Result<Vec<f64>, usize>; 2],
    /// The first line with the mark that is not the usual one.
    unusual: Option<usize>,
}

impl Numbers {
    fn new(separator: u8) -> Self {
        let usual = if separator == b';' { Decimal::Comma } else { Decimal::Point };
        Self { usual, lines: Vec::new(), readings: [Ok(Vec::new()), Ok(Vec::new())], unusual: None }
    }

    /// Adds a row whose cells are numbers, or else empty.
    fn push<'c>(&mut self, line: usize, cells: impl Iterator<Item = &'c str>) {
        self.lines.push(line);
        let unusual = if self.usual == Decimal::Comma { '.' } else { ',' };
        for cell in cells {
            self.unusual = self.unusual.or_else(|| cell.contains(unusual).then_some(line));
            for (decimal, reading) in Decimal::BOTH.into_iter().zip(&mut self.readings) {
                let Ok(numbers) = reading else { continue };
                match if cell.is_empty() { Some(f64::NAN) } else { decimal.parse(cell) } {
                    Some(number) => numbers.push(number),
                    None => *reading = Err(line),
                }
            }
        }
    }

    /// `known` is the decimal mark that the file's other columns show.
    fn finish(self, sheet: &Sheet, known: Option<Decimal>) -> Result<Columns, Flaw> {
        let cells = match self.readings {
            [Ok(cells), Err(_)] | [Err(_), Ok(cells)] => cells,
            [Err(a), Err(b)] => {
                return Err(sheet.flaw(a.max(b), "mixes decimal points and commas; use one throughout"));
            }
            [Ok(_), Ok(_)] if let Some(line) = self.unusual.filter(|_| known.is_none()) => {
                let cause = "is ambiguous, since its mark may be decimal or group thousands; \
                             write the numbers without grouping, and one with other than three decimals";
                return Err(sheet.flaw(line, cause));
            }
            [Ok(with_points), Ok(_)] if known.unwrap_or(self.usual) == Decimal::Point => with_points,
            [Ok(_), Ok(with_commas)] => with_commas,
        };
        Ok(Columns { lines: self.lines, cells })
    }
}
