//! A file of just two columns, which need not be chosen.

use itertools::Itertools;

use super::{Columns, Flaw, Header, Numbers, Row, SAMPLE, SEPARATORS, Sheet, is_number};

const TOO_MANY_COMMAS: &str = "has more than two columns, or an ambiguous separator; \
                               choose two with `columns = [1, 2]`, and put `;` between decimal commas";
const CHOOSE: &str = "choose the argument and the value by header or number, as in `columns = [1, 2]`";

impl Row {
    /// The cells without the empty ones at both ends.
    fn filled(&self) -> Vec<&str> {
        let mut cells = self.cells().skip_while(|cell| cell.is_empty()).collect_vec();
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        cells
    }

    fn is_pair(&self) -> bool {
        matches!(self.filled()[..], [first, second] if is_number(first) && is_number(second))
    }

    fn is_wide(&self) -> bool {
        self.filled().len() > 2 && self.numbers().count() > 1
    }

    /// Whether the row is more likely damaged data than a title or a header.
    fn resembles_data(&self, separator: u8) -> bool {
        match &self.filled()[..] {
            [first, second] => is_number(first) || is_number(second),
            [first, second, ..] if separator == b' ' => is_number(first) && is_number(second),
            cells => is_number(cells[0]),
        }
    }
}

impl Sheet {
    /// The pairs of numbers, and the rows of two labels above them.
    pub fn pairs(&self) -> Result<(Columns, Vec<Header>), Flaw> {
        let score = |row: &Row| usize::from(row.is_pair());
        let separator = self.best(self.scores(score), score)?.ok_or_else(|| self.lack_of_pairs())?;
        let columns = self.data(separator)?.finish(self, None)?;
        let without_margins = |Header { line, labels }| Header {
            line,
            labels: labels.into_iter().filter(|label: &String| !label.is_empty()).collect(),
        };
        let headers = self.headers(columns.lines[0] - 1, separator).into_iter().map(without_margins);
        Ok((columns, headers.filter(|header| header.labels.len() == 2).collect()))
    }

    fn lack_of_pairs(&self) -> Flaw {
        let wide = |separator| self.rows(separator).take(SAMPLE).find(Row::is_wide);
        match SEPARATORS.into_iter().find_map(|separator| Some((separator, wide(separator)?))) {
            Some((b',', row)) => self.flaw(row.line, TOO_MANY_COMMAS),
            Some((_, row)) => self.flaw(row.line, &format!("has more than two columns; {CHOOSE}")),
            None => Flaw {
                line: None,
                message: format!("no row holds just two numbers; leave units out of the cells, or {CHOOSE}"),
            },
        }
    }

    /// The rows from the first pair of numbers to the last, all of which must be such pairs.
    fn data(&self, separator: u8) -> Result<Numbers, Flaw> {
        let bad_row = |row: &Row| {
            let advice = if separator == b',' && row.is_wide() {
                TOO_MANY_COMMAS
            } else {
                "is not two numbers like the other rows; correct it, or make it a comment with `# `"
            };
            self.flaw(row.line, advice)
        };
        let (mut data, mut last_byte) = (Numbers::new(separator), 0);
        // The last row above the data, and later the first below it.
        let mut text: Option<Row> = None;
        for row in self.rows(separator) {
            let has_begun = !data.lines.is_empty();
            if row.is_pair() {
                if let Some(text) = text.take().filter(|text| has_begun || text.resembles_data(separator)) {
                    return Err(bad_row(&text));
                }
                data.push(row.line, row.filled().into_iter());
                last_byte = row.byte;
            } else if !has_begun {
                text = Some(row);
            } else if row.resembles_data(separator) {
                return Err(bad_row(&row));
            } else {
                text.get_or_insert(row);
            }
        }
        // A row at either end that has another separator would pass for a title or a note.
        let (first, last) = (data.lines[0], data.lines[data.lines.len() - 1]);
        let end = Sheet { text: self.text[last_byte..].into() };
        let stray = |other: u8| {
            let above = self.rows(other).take_while(|row| row.line < first).find(Row::is_pair).map(|row| row.line);
            above.or_else(|| end.rows(other).find(|row| row.line > 1 && row.is_pair()).map(|row| last + row.line - 1))
        };
        match SEPARATORS.into_iter().find_map(stray) {
            Some(line) => Err(self.flaw(line, "has another separator than the other rows; use one throughout")),
            None => Ok(data),
        }
    }
}
