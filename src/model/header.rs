//! Notices a table file whose header shows that the value comes first and the argument second.

use itertools::Itertools;

use super::reader::Reader;
use super::sheet::Header;
use crate::expr::Variable;
use crate::fault::Place;

/// The rows above a table's numbers, and what the model reads the table at.
pub struct Headers {
    pub file: String,
    pub rows: Vec<Header>,
    pub arguments: Vec<Quantity>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Quantity {
    Solution,
    Time,
    Position,
}

/// How surely a column's label stands for a quantity.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    None,
    /// The label matches but for letter case, as `T` does for the time.
    Weak,
    Strong,
}

/// The text above one column, such as `k [W/m K]`.
struct Label<'a> {
    words: Vec<&'a str>,
    /// The unit, in lower case and without brackets and blanks.
    unit: String,
}

impl Quantity {
    const ALL: [Self; 3] = [Self::Solution, Self::Time, Self::Position];

    pub fn of(variable: Variable) -> Option<Self> {
        match variable {
            Variable::T => Some(Self::Time),
            _ if Variable::SOLUTION.contains(&variable) => Some(Self::Solution),
            _ => Variable::POSITION.contains(&variable).then_some(Self::Position),
        }
    }

    /// The quantity's symbols, the starts of its names, and its units. The last two are in lower case.
    fn spellings(self) -> [&'static [&'static str]; 3] {
        match self {
            Self::Solution => [
                &["T", "u", "dT", "ΔT", "θ", "ϑ"],
                &["temp", "theta", "kelvin", "celsius", "concentration"],
                &["k", "°c", "℃", "\u{fffd}c", "degc", "c", "°f"],
            ],
            Self::Time => [
                &["t"],
                &["time", "zeit", "temps", "tempo", "tiempo", "second", "minute", "hour", "day", "year"],
                &["s", "sec", "ms", "min", "h", "hr", "d"],
            ],
            Self::Position => [
                &["x", "y", "z", "r"],
                &["position", "distance", "depth", "height", "radius"],
                &["m", "mm", "cm", "km"],
            ],
        }
    }
}

impl<'a> Label<'a> {
    fn new(text: &'a str) -> Self {
        // `t/s` has a unit, but `1/K` is one.
        let by_slash = || text.split_once('/').filter(|(name, _)| name.trim().eq_ignore_ascii_case("t"));
        let parted = text.split_once(['[', '(']).or_else(|| text.split_once(" in ")).or_else(by_slash);
        let (name, unit) = parted.unwrap_or((text, ""));
        let unit = unit.chars().filter(|&c| !c.is_whitespace() && c != ']' && c != ')').collect::<String>();
        let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        Self { words, unit: unit.to_lowercase() }
    }

    fn symbol(&self) -> &str {
        self.words.first().copied().unwrap_or_default()
    }

    fn evidence(&self, quantity: Quantity) -> Evidence {
        let has_unit = |quantity: Quantity| quantity.spellings()[2].contains(&self.unit.as_str());
        let [symbols, names, _] = quantity.spellings();
        let is_named = self.words.iter().any(|word| names.iter().any(|name| word.to_lowercase().starts_with(name)));
        if Quantity::ALL.into_iter().any(has_unit) {
            if has_unit(quantity) { Evidence::Strong } else { Evidence::None }
        } else if is_named || symbols.contains(&self.symbol()) {
            Evidence::Strong
        } else if symbols.iter().any(|symbol| symbol.eq_ignore_ascii_case(self.symbol())) {
            Evidence::Weak
        } else {
            Evidence::None
        }
    }

    /// Whether this label names the table, as the label `k` does the table `k_steel`.
    fn names(&self, table: &str) -> bool {
        table.split('_').next() == Some(self.symbol())
    }
}

/// Whether a header row puts the value before the argument; `None` if the row does not tell.
fn is_swapped(table: &str, row: &Header, arguments: &[Quantity]) -> Option<bool> {
    let [first, second] = [0, 1].map(|column| Label::new(&row.labels[column]));
    let is_argument = |label: &Label, other: &Label| {
        arguments.iter().any(|&it| label.evidence(it) == Evidence::Strong && other.evidence(it) < Evidence::Strong)
    };
    let may_be_argument = |label: &Label| Quantity::ALL.iter().any(|&it| label.evidence(it) > Evidence::None);
    if is_argument(&first, &second) || (second.names(table) && !first.names(table)) {
        Some(false)
    } else if is_argument(&second, &first) {
        Some(true)
    } else {
        // A title such as "k, measured in 2020" has two cells too.
        let is_label = may_be_argument(&second) || (second.symbol().len() == 1 && !row.labels[1].contains('/'));
        (first.names(table) && !second.names(table) && !may_be_argument(&first) && is_label).then_some(true)
    }
}

/// Reports tables with swapped columns, once all expressions are read. The lowest row that tells decides, since titles
/// stand above the header.
pub fn check(reader: &mut Reader) {
    for (table, Headers { file, rows, arguments }) in std::mem::take(&mut reader.headers) {
        let verdict = rows.iter().rev().find_map(|row| Some((row, is_swapped(&table, row, &arguments)?)));
        if let Some((Header { line, labels }, true)) = verdict {
            let message = format!(
                "table.{table}.file: by its header, the columns are swapped: `{}`; put the argument in the first column \
                 and the value in the second, or if they are so already, correct or remove the header",
                labels.iter().join("` comes before `")
            );
            reader.report_at(Place { source: file, line: Some(*line) }, message);
        }
    }
}
