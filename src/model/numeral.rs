//! Numbers as spreadsheets write them, with a decimal point or a decimal comma.

/// Marks that group thousands beside either decimal mark.
const GROUP_MARKS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    Point,
    Comma,
}

impl Decimal {
    pub const BOTH: [Self; 2] = [Self::Point, Self::Comma];

    /// The finite number that a cell holds if this is its decimal mark, and the other may group thousands.
    pub fn parse(self, cell: &str) -> Option<f64> {
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        // In "1, 2" and "1 ,2" the comma parts two numbers.
        if cell.starts_with(',') || cell.ends_with(',') {
            return None;
        }
        if let Some(number) = self.parse_plain(cell) {
            return Some(number);
        }
        let cell = cell.replace('−', "-");
        let unsigned = cell.strip_prefix(['+', '-']).unwrap_or(&cell);
        let (whole, rest) = unsigned.split_at(unsigned.find([mark, 'e', 'E']).unwrap_or(unsigned.len()));
        let groups: Vec<&str> = whole.split(|c| c == other || GROUP_MARKS.contains(&c)).collect();
        if rest.contains(other) || (groups.len() > 1 && !are_thousands(&groups)) {
            return None;
        }
        let sign = &cell[..cell.len() - unsigned.len()];
        let plain = format!("{sign}{}{}", groups.concat(), rest.replace(mark, "."));
        plain.parse().ok().filter(|number: &f64| number.is_finite())
    }

    /// The same for a number without groups, as nearly all are, at a fraction of the cost.
    fn parse_plain(self, cell: &str) -> Option<f64> {
        let number = match self {
            Self::Point => cell.parse(),
            Self::Comma if cell.contains('.') || cell.starts_with(',') || cell.ends_with(',') => return None,
            Self::Comma => cell.replace(',', ".").parse(),
        };
        number.ok().filter(|number: &f64| number.is_finite())
    }
}

fn are_thousands(groups: &[&str]) -> bool {
    (1..=3).contains(&groups[0].len()) && !groups[0].starts_with('0') && groups[1..].iter().all(|it| it.len() == 3)
}

/// Whether a cell is a number with either decimal mark.
pub fn is_number(cell: &str) -> bool {
    let parses = |parse: fn(Decimal, &str) -> Option<f64>| Decimal::BOTH.iter().any(|&it| parse(it, cell).is_some());
    parses(Decimal::parse_plain) || parses(Decimal::parse)
}
