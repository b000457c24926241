//! A file of any number of columns, some of which may hold dates or text.

use itertools::Itertools;

use super::{Column, Columns, Decimal, Flaw, Header, Numbers, Row, SAMPLE, Sheet, is_number, shortened};

/// The layout of a file.
pub struct Wide<'s> {
    sheet: &'s Sheet,
    separator: u8,
    sample: Vec<Row>,
    /// The first row of data, in the `sample`.
    first: usize,
    /// By column, how many more of its cells are numbers than text.
    surplus: Vec<isize>,
    /// The row that names the columns.
    pub header: Option<Header>,
    /// Whether the columns are found by their names, so that the rows must line up with the header.
    is_named: bool,
}

fn is_missing(cell: &str) -> bool {
    cell.is_empty() || cell.eq_ignore_ascii_case("nan")
}

fn is_text(cell: &str) -> bool {
    !is_missing(cell) && !is_number(cell)
}

/// The digits in a row's numbers. A wrong separator leaves some of them in cells that are no numbers.
fn digits(row: &Row) -> usize {
    if row.record.len() < 2 { 0 } else { row.numbers().flat_map(str::bytes).filter(u8::is_ascii_digit).count() }
}

impl Sheet {
    fn separator_of_many(&self) -> Result<u8, Flaw> {
        let mut scores = self.scores(digits);
        // Blanks cut wherever tabs do, and also within cells such as "step 3".
        let of_tabs = scores.iter().find(|it| it.0 == b'\t').map_or(0, |it| it.1);
        scores.retain(|&(separator, score)| separator != b' ' || score > 2 * of_tabs);
        let separator = self.best(scores, digits)?.unwrap_or(b'\t');
        // One column of decimal commas shows in its header of one cell.
        let rows = || self.rows(separator).take(SAMPLE);
        let is_single = separator == b','
            && rows().next().is_some_and(|row| !row.has_number())
            && rows().all(|row| row.record.len() == 1 || (row.record.len() == 2 && is_number(&row.cells().join(","))));
        Ok(if is_single { b';' } else { separator })
    }
}

impl<'s> Wide<'s> {
    /// Finds the data and their header. `names` are some that the header should have; `None` asks for all its names.
    pub fn new(sheet: &'s Sheet, names: Option<&[&str]>) -> Result<Self, Flaw> {
        let separator = sheet.separator_of_many()?;
        let sample = sheet.rows(separator).take(SAMPLE).collect_vec();
        let runs = sample.chunk_by(|a, b| a.has_number() == b.has_number()).filter(|run| run[0].has_number());
        let Some(longest) = runs.max_by_key(|run| run.len()) else {
            let message = "no row holds a number; save the file as CSV, without units in the cells".into();
            return Err(Flaw { line: None, message });
        };
        let mut surplus = vec![0; longest.iter().map(|row| row.record.len()).max().unwrap_or_default()];
        for (column, cell) in longest.iter().flat_map(|row| row.cells().enumerate()) {
            surplus[column] += isize::from(is_number(cell)) - isize::from(is_text(cell));
        }
        let (is_named, start) = (names.is_none_or(|names| !names.is_empty()), longest[0].line);
        let mut wide = Self { sheet, separator, sample, first: 0, surplus, header: None, is_named };
        wide.first = wide.first_row(start);
        wide.find_header(names.unwrap_or_default());
        Ok(wide)
    }

    fn numeric(&self) -> impl Iterator<Item = usize> {
        self.surplus.iter().positions(|&surplus| surplus > 0)
    }

    pub fn is_of_text(&self, column: usize) -> bool {
        self.surplus.get(column).is_some_and(|&surplus| surplus < 0)
    }

    /// The first row of data, which is at the line `latest` or above. A preamble has numbers too, but not in most of the
    /// columns, or beside its own labels.
    fn first_row(&self, latest: usize) -> usize {
        let (sample, count) = (&self.sample, self.numeric().count());
        let share = |row: &Row, is: fn(&str) -> bool| self.numeric().filter(|&column| is(row.cell(column))).count();
        let is_data = |row: &Row| row.line == latest || (share(row, is_text) == 0 && 2 * share(row, is_number) > count);
        let sure = sample.iter().position(is_data).expect("a row is at the latest line");
        let first = sample[..sure].iter().rposition(|row| !row.has_number()).map_or(0, |above| above + 1);
        // Labels may be numbers, as those of channels are, but that of the argument is not.
        let has_header = first > 0 && 2 * share(&sample[first - 1], is_text) > count;
        let is_header = |row: &Row| self.numeric().next().is_some_and(|column| is_text(row.cell(column)));
        let labelled = sample[first..].iter().take_while(|row| !has_header && is_header(row)).count();
        (first + labelled).min(sample.len() - 1)
    }

    fn find_header(&mut self, names: &[&str]) {
        let (line, last) = (self.sample[self.first].line, self.sample[self.sample.len() - 1].line);
        let mut above = self.sheet.headers(last, self.separator);
        above.retain(|header| header.labels.iter().any(|label| is_text(label)));
        let below = above.split_off(above.partition_point(|header| header.line < line));
        let has_names = |it: &&Header| !names.is_empty() && names.iter().all(|name| !it.matches(name).is_empty());
        if let Some(header) = above.iter().rfind(has_names) {
            self.header = Some(header.clone());
        } else if let Some(header) = below.iter().find(has_names)
            && let Some(first) = self.sample.iter().position(|row| row.line > header.line && row.has_number())
        {
            (self.header, self.first) = (Some(header.clone()), first);
        } else {
            // A title has fewer cells than the header, or else stands above it. Units stand below it.
            let near = &above[above.len().saturating_sub(3)..];
            let fullest = near.iter().max_set_by_key(|header| header.count().min(self.surplus.len()));
            self.header = match fullest[..] {
                [.., names, units] if units.has_units() && !names.labels.iter().any(|it| is_number(it)) => {
                    Some(names.clone())
                }
                _ => fullest.last().map(|&header| header.clone()),
            };
        }
    }

    pub fn find(&self, column: &Column) -> Result<usize, Flaw> {
        let (count, line) = (self.surplus.len(), Some(self.sample[self.first].line));
        let message = match (column, &self.header) {
            (Column::Named(name), Some(header)) => return header.find(name),
            (&Column::At(index), _) if index < count => return Ok(index),
            (Column::At(index), _) => {
                format!("there is no column {}; the file has the columns 1 to {count}", index + 1)
            }
            (Column::Named(name), None) => format!(
                "there is no column `{}`, since the file has no header; give a number from 1 to {count}",
                shortened(name)
            ),
        };
        Err(Flaw { line, message })
    }

    /// The most cells that a row may fill, if that is known. Decimal commas between commas would shift the columns.
    fn width(&self) -> Option<usize> {
        let has_points = || self.sample[self.first..].iter().flat_map(Row::numbers).any(|cell| cell.contains('.'));
        match self.header.as_ref().map(|header| header.labels.len()) {
            Some(width) if self.is_named || (self.separator == b',' && width > 1 && !has_points()) => Some(width),
            _ => (self.separator == b' ').then(|| self.sample[self.first].record.len()),
        }
    }

    fn check_alignment(&self, row: &Row, width: usize) -> Result<(), Flaw> {
        let count = row.record.len();
        let fix = match self.separator {
            b' ' if count != width => "blanks cannot show which is which, so put `;` or tabs between the columns",
            _ if !row.cells().skip(width).any(is_number) => return Ok(()),
            b',' => "give each column a header, and put `;` between the columns if they have decimal commas",
            _ => "give each column a header",
        };
        Err(self.sheet.flaw(row.line, &format!("has {count} cells, but there are {width} columns; {fix}")))
    }

    /// The decimal mark, if the numbers at the top of the file allow only one.
    fn decimal(&self) -> Option<Decimal> {
        let cells = || self.sample[self.first..].iter().flat_map(Row::numbers);
        Decimal::BOTH.into_iter().filter(|it| cells().all(|cell| it.parse(cell).is_some())).exactly_one().ok()
    }

    /// The numbers of these columns, in the rows that have any there.
    pub fn read(&self, columns: &[usize]) -> Result<Columns, Flaw> {
        let (mut numbers, width, first) = (Numbers::new(self.separator), self.width(), self.sample[self.first].line);
        let bad_cell = |row: &Row, column: usize| {
            let fix = match self.is_of_text(column) {
                true => "choose a column of numbers, such as the seconds since the start",
                false => "correct it, empty the cell, or make the row a comment with `# `",
            };
            let cell = shortened(row.cell(column));
            self.sheet.flaw(row.line, &format!("has `{cell}` in column {}, which is not a number; {fix}", column + 1))
        };
        // A note may follow the data, but not stand among them.
        let mut note: Option<(Row, usize)> = None;
        for row in self.sheet.rows(self.separator).skip_while(|row| row.line < first) {
            let text = columns.iter().copied().find(|&column| is_text(row.cell(column)));
            let cells = || columns.iter().map(|&column| Some(row.cell(column)).filter(|it| !is_missing(it)));
            match text {
                Some(_) if !row.has_number() && note.is_some() => {}
                Some(column) if !row.has_number() => note = Some((row, column)),
                Some(column) => {
                    width.map_or(Ok(()), |width| self.check_alignment(&row, width))?;
                    return Err(bad_cell(&row, column));
                }
                None if cells().all(|cell| cell.is_none()) => {}
                None if let Some((note, column)) = &note => return Err(bad_cell(note, *column)),
                None => {
                    width.map_or(Ok(()), |width| self.check_alignment(&row, width))?;
                    numbers.push(row.line, cells().map(Option::unwrap_or_default));
                }
            }
        }
        numbers.finish(self.sheet, self.decimal())
    }
}
