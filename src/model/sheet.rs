//! Two columns of numbers, as spreadsheets and instruments save them. What could be read in two ways is refused.

use itertools::Itertools;

use super::item::shortened;
use super::numeral::{Decimal, is_number};

/// The column separators to try. A blank stands for any run of blanks and tabs.
const SEPARATORS: [u8; 5] = *b";\t,| ";

const TOO_MANY_COMMAS: &str =
    "has more than two columns, or an ambiguous separator; keep two, with `;` between decimal commas";

pub struct Flaw {
    pub line: Option<usize>,
    pub message: String,
}

/// A row without the empty cells at its ends; at least one cell is left.
#[derive(PartialEq)]
struct Row {
    line: usize,
    cells: Vec<String>,
}

struct Sheet {
    /// The file's text with plain line feeds, which is what `csv` counts.
    text: String,
}

/// A row of two texts above the numbers.
pub struct Header {
    pub line: usize,
    pub labels: [String; 2],
}

pub struct Columns {
    pub headers: Vec<Header>,
    /// The line of each point.
    pub lines: Vec<usize>,
    pub points: Vec<[f64; 2]>,
}

pub fn read(text: &str) -> Result<Columns, Flaw> {
    let sheet = Sheet { text: text.replace("\r\n", "\n").replace('\r', "\n") };
    let separator = sheet.separator()?;
    let rows = sheet.data(separator)?;
    let points = sheet.numbers(&rows, separator)?;
    Ok(Columns {
        headers: sheet.headers(rows[0].line, separator),
        lines: rows.iter().map(|row| row.line).collect(),
        points,
    })
}

impl Row {
    fn is_numeric(&self) -> bool {
        self.cells.iter().all(|cell| is_number(cell))
    }

    fn is_pair(&self) -> bool {
        self.cells.len() == 2 && self.is_numeric()
    }

    /// Whether the row is more likely damaged data than a title or a header.
    fn resembles_data(&self, separator: u8) -> bool {
        match &self.cells[..] {
            [first, second] => is_number(first) || is_number(second),
            [first, second, ..] if separator == b' ' => is_number(first) && is_number(second),
            cells => is_number(&cells[0]),
        }
    }
}

impl Sheet {
    /// The rows as cut by this separator, without empty rows and comments.
    fn rows(&self, separator: u8) -> impl Iterator<Item = Row> {
        let bytes = self.text.as_bytes();
        let reader =
            csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(bytes);
        // Text in memory, in rows of any length, gives no errors.
        reader.into_records().flatten().filter_map(move |record| {
            // A record's position is that of the empty lines before it.
            let position = record.position()?;
            let rest = &bytes[position.byte() as usize..];
            let skipped = rest.iter().take_while(|&&byte| byte == b'\n').count();
            let cells: Vec<&str> = match separator {
                b' ' => record.iter().flat_map(str::split_ascii_whitespace).collect(),
                _ => record.iter().collect(),
            };
            let cells = cells.into_iter().map(|cell| cell.trim_matches(|c: char| c.is_whitespace() || c == '"'));
            let mut cells: Vec<String> = cells.skip_while(|cell| cell.is_empty()).map(String::from).collect();
            cells.truncate(cells.iter().rposition(|cell| !cell.is_empty())? + 1);
            (!rest[skipped..].starts_with(b"# ")).then_some(Row { line: position.line() as usize + skipped, cells })
        })
    }

    /// The header rows before a line. Comments count, since NumPy and gnuplot put the header in one.
    fn headers(&self, line: usize, separator: u8) -> Vec<Header> {
        let above = self.text.lines().take(line - 1).map(|line| line.trim_start_matches(['#', '%', ' '])).join("\n");
        let header = |Row { line, cells }| {
            // Blanks also part a name from its unit.
            let with_units = cells.into_iter().coalesce(|name: String, next: String| {
                let is_open = name.matches(['[', '(']).count() > name.matches([']', ')']).count();
                if is_open || next.starts_with(['[', '(']) { Ok(format!("{name} {next}")) } else { Err((name, next)) }
            });
            Some(Header { line, labels: with_units.collect_array()? })
        };
        Sheet { text: above }.rows(separator).filter_map(header).collect()
    }

    fn flaw(&self, row: &Row, cause: &str) -> Flaw {
        let written = shortened(self.text.lines().nth(row.line - 1).unwrap_or_default().trim());
        Flaw { line: Some(row.line), message: format!("`{written}` {cause}") }
    }

    /// The separator that cuts the most rows into two numbers.
    fn separator(&self) -> Result<u8, Flaw> {
        let pairs = |separator| self.rows(separator).filter(Row::is_pair);
        let present = SEPARATORS.into_iter().filter(|&it| it == b' ' || self.text.as_bytes().contains(&it));
        let counts = present.map(|separator| (separator, pairs(separator).count())).filter(|count| count.1 > 0);
        let best = counts.max_set_by_key(|count| count.1);
        let Some((&(separator, _), rivals)) = best.split_first() else { return Err(self.lack_of_pairs()) };
        for &(rival, _) in rivals {
            if let Some((row, _)) = pairs(separator).zip(pairs(rival)).find(|(own, other)| own != other) {
                return Err(self.flaw(&row, "has an ambiguous separator; put `;` between the columns of every row"));
            }
        }
        Ok(separator)
    }

    fn lack_of_pairs(&self) -> Flaw {
        let wide = |separator| self.rows(separator).find(|row| row.cells.len() > 2 && row.is_numeric());
        match SEPARATORS.into_iter().find_map(|separator| Some((separator, wide(separator)?))) {
            Some((b',', row)) => self.flaw(&row, TOO_MANY_COMMAS),
            Some((_, row)) => self.flaw(&row, "has more than two columns; keep only the argument and the value"),
            None => Flaw {
                line: None,
                message: "no row holds just two numbers; save only two columns, without units in the cells".into(),
            },
        }
    }

    /// The rows from the first pair of numbers to the last, all of which must be such pairs.
    fn data(&self, separator: u8) -> Result<Vec<Row>, Flaw> {
        let bad_row = |row: &Row| {
            let advice = if separator == b',' && row.cells.len() > 2 && row.is_numeric() {
                TOO_MANY_COMMAS
            } else {
                "is not two numbers like the other rows; correct it, or make it a comment with `# `"
            };
            self.flaw(row, advice)
        };
        let mut data: Vec<Row> = Vec::new();
        // The last row above the data, and later the first below it.
        let mut text: Option<Row> = None;
        for row in self.rows(separator) {
            if row.is_pair() {
                if let Some(text) = text.take().filter(|text| !data.is_empty() || text.resembles_data(separator)) {
                    return Err(bad_row(&text));
                }
                data.push(row);
            } else if data.is_empty() {
                text = Some(row);
            } else if row.resembles_data(separator) {
                return Err(bad_row(&row));
            } else {
                text.get_or_insert(row);
            }
        }
        // A row at either end that has another separator would pass for a title or a note.
        let is_read = |row: &Row| data.binary_search_by_key(&row.line, |read| read.line).is_ok();
        match SEPARATORS.into_iter().flat_map(|other| self.rows(other)).find(|row| !is_read(row) && row.is_pair()) {
            Some(row) => Err(self.flaw(&row, "has another separator than the other rows; use one throughout")),
            None => Ok(data),
        }
    }

    fn numbers(&self, rows: &[Row], separator: u8) -> Result<Vec<[f64; 2]>, Flaw> {
        // For each decimal mark, either all the numbers or the index of the first row that rules the mark out.
        let [with_points, with_commas] = Decimal::BOTH.map(|decimal| {
            let pair = |row: &Row| Some([decimal.parse(&row.cells[0])?, decimal.parse(&row.cells[1])?]);
            rows.iter().enumerate().map(|(index, row)| pair(row).ok_or(index)).collect::<Result<Vec<_>, _>>()
        });
        match (with_points, with_commas) {
            (Ok(points), Err(_)) | (Err(_), Ok(points)) => Ok(points),
            (Err(a), Err(b)) => Err(self.flaw(&rows[a.max(b)], "mixes decimal points and commas; use one throughout")),
            (Ok(with_points), Ok(with_commas)) => {
                // Semicolons go with decimal commas, and the other separators with decimal points.
                let (usual, foreign) = if separator == b';' { (with_commas, '.') } else { (with_points, ',') };
                let cause = "is ambiguous, since its mark may be decimal or group thousands; \
                             write the numbers without grouping, and one with other than three decimals";
                let unclear = rows.iter().find(|row| row.cells.iter().any(|cell| cell.contains(foreign)));
                unclear.map_or(Ok(usual), |row| Err(self.flaw(row, cause)))
            }
        }
    }
}
