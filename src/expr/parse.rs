//! The grammar, by recursive descent. From loosest to tightest: `||`, `&&`, comparisons, `+ -`, `* /`, signs and `!`, `^`.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::Scope;
use super::error::ParseError;
use super::function::{Binary, FUNCTIONS, Function, Relation};
use super::input::{Input, OPERATORS};
use super::margin::margin;
use super::node::Node;
use super::spelling::nearest;
use super::token::{Token, tokens};
use super::variable::Variable;

/// How deep brackets, calls, signs and exponents may nest. This bounds the stack of every walk over the tree.
pub(super) const MAX_NESTING: usize = 200;

const PI: &str = "pi";
const PROBE: &str = "probe";

type Parsed<T = Node> = Result<T, ParseError>;

/// Whether the language gives the name a meaning everywhere. `ua` and `ub` have one only on interfaces.
pub fn is_reserved(name: &str) -> bool {
    let variable = Variable::named(name).filter(|variable| !Variable::SIDES.contains(variable));
    name == PI || variable.is_some() || Function::named(name).is_some()
}

/// The margin of each side of a comparison, keyed by the bits of the side's offset.
pub(super) type Margins = BTreeMap<u64, f64>;

pub(super) fn parse(text: &str, scope: &Scope) -> Parsed {
    parse_noting(text, scope, None).map(|parsed| parsed.0)
}

pub(super) fn parse_with_margins(text: &str, scope: &Scope) -> Parsed<(Node, Margins)> {
    parse_noting(text, scope, Some(Margins::new()))
}

fn parse_noting(text: &str, scope: &Scope, margins: Option<Margins>) -> Parsed<(Node, Margins)> {
    if text.trim().is_empty() {
        return Err(ParseError::whole(text, "is empty", "write a number or an expression"));
    }
    let mut parser = Parser { text, scope, tokens: tokens(text)?, next: 0, depth: 0, margins };
    let root = parser.disjunction()?;
    if parser.peek() == Token::End {
        Ok((root, parser.margins.unwrap_or_default()))
    } else {
        Err(parser.missing_operator())
    }
}

struct Parser<'a> {
    text: &'a str,
    scope: &'a Scope,
    tokens: Vec<(Token<'a>, usize)>,
    next: usize,
    depth: usize,
    /// The margins found so far, if the caller wants them.
    margins: Option<Margins>,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Token<'a> {
        self.tokens[self.next].0
    }

    fn take(&mut self, symbol: &'static str) -> bool {
        let found = self.peek() == Token::Symbol(symbol);
        self.next += usize::from(found);
        found
    }

    /// Parses an operator and an operand, for as long as one of the `operators` comes next.
    fn links<O: Copy, T>(
        &mut self,
        operators: &[(&'static str, O)],
        operand: fn(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<(O, T)>> {
        let mut links = Vec::new();
        while let Some(&(_, operator)) = operators.iter().find(|(symbol, _)| self.take(symbol)) {
            links.push((operator, operand(self)?));
        }
        Ok(links)
    }

    fn list(&mut self, separator: &'static str, item: fn(&mut Self) -> Parsed) -> Parsed<Vec<Node>> {
        let mut items = vec![item(self)?];
        while self.take(separator) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn disjunction(&mut self) -> Parsed {
        self.list("||", Self::conjunction).map(|terms| joined(terms, Node::Any))
    }

    fn conjunction(&mut self) -> Parsed {
        self.list("&&", Self::comparison).map(|terms| joined(terms, Node::All))
    }

    fn comparison(&mut self) -> Parsed {
        let start = self.next;
        let first = self.sum()?;
        let rest = self.links(&Relation::SYMBOLS, Self::sum)?;
        if rest.is_empty() {
            Ok(first)
        } else if self.tokens[start].0 == Token::Symbol("!") {
            Err(self.fault(start, "ambiguous `!`", "put what it negates in brackets, as in !(x < 1)"))
        } else {
            if let Some(mut margins) = self.margins.take() {
                self.next = start;
                margins.extend([self.side_again()?]);
                margins.extend(self.links(&Relation::SYMBOLS, Self::side_again)?.into_iter().map(|link| link.1));
                self.margins = Some(margins);
            }
            Ok(Node::Compare(first.into(), rest).folded().held_over_steps())
        }
    }

    /// Parses one side of a comparison again, for its entry in `Margins`. Constants are folded as they are read, so the
    /// side is read anew for each of its numbers.
    fn side_again(&mut self) -> Parsed<(u64, f64)> {
        const MOST_NUMBERS: usize = 16;
        let start = self.next;
        let offset = self.sum()?.offset();
        let number = |at: usize| match self.tokens[at].0 {
            Token::Number(value) => Some((at, value)),
            Token::Name(name) => Some((at, *self.scope.parameters.get(name)?)),
            _ => None,
        };
        let (places, numbers): (Vec<_>, Vec<_>) =
            (start..self.next).rev().filter_map(number).take(MOST_NUMBERS).unzip();
        let offset_with = |index: usize, value: f64| {
            let written = std::mem::replace(&mut self.tokens[places[index]].0, Token::Number(value));
            self.next = start;
            let changed = self.sum().map_or(f64::NAN, |side| side.offset());
            self.tokens[places[index]].0 = written;
            changed
        };
        Ok((offset.to_bits(), margin(offset, &numbers, offset_with)))
    }

    fn sum(&mut self) -> Parsed {
        let first = self.product()?;
        Ok(Node::chain(first, self.links(&[("+", Binary::Add), ("-", Binary::Subtract)], Self::product)?))
    }

    fn product(&mut self) -> Parsed {
        let first = self.signed()?;
        Ok(Node::chain(first, self.links(&[("*", Binary::Multiply), ("/", Binary::Divide)], Self::signed)?))
    }

    /// Parses signs and `!`. Every recursion of the grammar passes through here, so the nesting is counted here.
    fn signed(&mut self) -> Parsed {
        if self.depth > MAX_NESTING {
            let cause = format!("more than {MAX_NESTING} levels of nesting");
            return Err(self.fault(self.next, cause, "write it with fewer brackets"));
        }
        self.depth += 1;
        let node = if self.take("-") {
            Node::Negate(self.signed()?.into()).folded()
        } else if self.take("!") {
            Node::Not(self.signed()?.into()).folded()
        } else if self.take("+") {
            self.signed()?
        } else {
            self.power()?
        };
        self.depth -= 1;
        Ok(node)
    }

    fn power(&mut self) -> Parsed {
        let base = self.atom()?;
        Ok(if self.take("^") || self.take("**") { Node::power(base, self.signed()?) } else { base })
    }

    fn atom(&mut self) -> Parsed {
        let at = self.next;
        let token = self.peek();
        self.next += 1;
        match token {
            Token::Number(value) => Ok(Node::Number(value)),
            Token::Name(name) if self.take("(") => self.call(name, at),
            Token::Name(name) => self.value_of(name).ok_or_else(|| self.not_a_value(name, at)),
            Token::Symbol("(") => {
                let inner = self.disjunction()?;
                self.close(at)?;
                Ok(inner)
            }
            Token::Symbol(_) | Token::End => Err(self.fault(at, "missing value", "put a number, a name or `(` there")),
        }
    }

    fn close(&mut self, opening: usize) -> Parsed<()> {
        if self.take(")") {
            Ok(())
        } else if self.peek() == Token::End {
            Err(self.fault(opening, "unclosed `(`", "add the `)`"))
        } else {
            Err(self.missing_operator())
        }
    }

    fn value_of(&self, name: &str) -> Option<Node> {
        let number = if name == PI { Some(&std::f64::consts::PI) } else { self.scope.parameters.get(name) };
        let alias = || self.scope.aliases.get_index_of(name).map(|index| Node::Input(Input::Alias(index)));
        let pressure = (name == Input::CONTACT_PRESSURE).then_some(Node::Input(Input::ContactPressure));
        let built_in = || Variable::named(name).map(Node::Variable).or(pressure);
        number.map(|&value| Node::Number(value)).or_else(alias).or_else(|| self.field_value(name)).or_else(built_in)
    }

    /// The value of a field, at a point or on one side of an interface.
    fn field_value(&self, name: &str) -> Option<Node> {
        let subject = self.scope.subject;
        Some(match self.scope.field_named(name) {
            Some(field) if field == subject => Node::Variable(Variable::U),
            Some(field) => Node::Input(Input::Value(field)),
            None => match self.scope.side_named(name)? {
                (field, side) if field == subject => Node::Variable(Variable::SIDES[usize::from(side)]),
                (field, side) => Node::Input(Input::Side(field, side)),
            },
        })
    }

    /// A call whose argument is the name of a field or of a probe. `find` looks that name up among the `known`.
    fn input<'k>(
        &mut self,
        at: usize,
        kind: &str,
        known: impl Iterator<Item = &'k str>,
        find: impl Fn(&str) -> Option<Input>,
    ) -> Parsed {
        let (Token::Name(name), Some((Token::Symbol(")") | Token::End, _))) =
            (self.peek(), self.tokens.get(self.next + 1))
        else {
            let fix = format!("give the name of one {kind}, made of letters, digits and `_`");
            return Err(self.fault(self.next, format!("expected the name of a {kind}"), fix));
        };
        let input = find(name).ok_or_else(|| {
            let fix = did_you_mean(name, known).unwrap_or_else(|| format!("define `{kind}.{name}`"));
            self.fault(self.next, format!("unknown {kind} `{name}`"), fix)
        })?;
        self.next += 1;
        self.close(at + 1).map(|()| Node::Input(input))
    }

    fn call(&mut self, name: &str, at: usize) -> Parsed {
        let (scope, is_table) = (self.scope, self.scope.tables.contains_key(name));
        if name == PROBE && !is_table {
            let known = scope.probes.iter().map(String::as_str);
            return self.input(at, PROBE, known, |name| scope.probes.get_index_of(name).map(Input::Probe));
        }
        if let Some((_, operator)) = OPERATORS.iter().find(|operator| operator.0 == name && !is_table) {
            return self.input(at, "field", scope.field_names(), |name| scope.field_named(name).map(operator));
        }
        let usage = self.usage(name).ok_or_else(|| self.not_a_function(name, at))?;
        let arguments = self.list(",", Self::disjunction)?;
        self.close(at + 1)?;
        self.applied(name, arguments).ok_or_else(|| {
            let fix = format!("write {name}{usage}, and decimals with a point");
            self.fault(at, format!("wrong number of arguments for `{name}`"), fix)
        })
    }

    /// The arguments of a typical call, if the name is that of a function or a table.
    fn usage(&self, name: &str) -> Option<&'static str> {
        Function::named(name).map(Function::usage).or_else(|| self.scope.tables.get(name).map(|_| "(a)"))
    }

    /// The node for a call. `None` if the function or table does not take that many arguments.
    fn applied(&self, name: &str, mut arguments: Vec<Node>) -> Option<Node> {
        let node = match (Function::named(name), arguments.len()) {
            (None, 1) => Node::Lookup(self.scope.tables.get(name)?.clone(), arguments.pop()?.into()).folded(),
            (Some(Function::Unary(function)), 1) => Node::Call(function, arguments.pop()?.into()).folded(),
            (Some(Function::Binary(operator)), 2) | (Some(Function::Fold(operator)), 2..) => {
                Node::tournament(operator, arguments)
            }
            (Some(Function::If), _) => return arguments.try_into().ok().map(Node::choice),
            (Some(Function::Pulse), _) => Node::Pulse(arguments.try_into().ok()?).folded(),
            _ => return None,
        };
        Some(node.held_over_steps())
    }

    fn fault(&self, token: usize, cause: impl Display, fix: impl Display) -> ParseError {
        ParseError::at(self.text, self.tokens[token].1, cause, fix)
    }

    fn not_a_value(&self, name: &str, at: usize) -> ParseError {
        if let Some(usage) = self.usage(name) {
            return self.fault(at, format!("`{name}` without arguments"), format!("write {name}{usage}"));
        }
        if OPERATORS.iter().any(|operator| operator.0 == name) {
            return self.fault(at, format!("`{name}` without arguments"), format!("name a field, as in {name}(u)"));
        }
        if self.scope.probes.contains(name) {
            return self.fault(at, format!("unknown name `{name}`"), format!("for the probe, write probe({name})"));
        }
        let own = self.scope.parameters.keys().chain(self.scope.fields.keys()).chain(&self.scope.aliases);
        let known = own.map(String::as_str).chain(Variable::ALL.map(Variable::name)).chain([PI]);
        let fix = foreign_word(name).map(String::from).or_else(|| did_you_mean(name, known));
        self.fault(at, format!("unknown name `{name}`"), fix.as_deref().unwrap_or("define it under [parameters]"))
    }

    fn not_a_function(&self, name: &str, at: usize) -> ParseError {
        if self.value_of(name).is_some() {
            return self.fault(at, format!("`{name}` is not a function"), format!("to multiply, write {name} * (...)"));
        }
        let built_in = FUNCTIONS.map(|entry| entry.0);
        let of_names = OPERATORS.iter().map(|operator| operator.0).chain([PROBE]);
        let known = self.scope.tables.keys().map(String::as_str).chain(built_in).chain(of_names);
        let fix = foreign_word(name).map(String::from).or_else(|| did_you_mean(name, known));
        let fix = fix.unwrap_or_else(|| format!("define [table.{name}], or use one of {}", built_in.join(", ")));
        self.fault(at, format!("unknown function `{name}`"), fix)
    }

    /// The error for a token that cannot follow a complete value.
    fn missing_operator(&self) -> ParseError {
        let after_number = matches!(self.tokens[self.next - 1].0, Token::Number(_));
        let (cause, fix) = match self.peek() {
            Token::Symbol(")") => ("unopened `)`".into(), "remove it, or add the `(`"),
            Token::Symbol(",") => ("unexpected `,`".into(), "write numbers like 1200.5, and join conditions with `&&`"),
            Token::Name(name) if after_number && foreign_word(name).is_none() && !self.knows(name) => {
                (format!("unexpected `{name}`"), "write numbers without units, and products with `*`")
            }
            Token::Name(name) if let Some(fix) = foreign_word(name) => (format!("unexpected `{name}`"), fix),
            _ => ("missing operator".into(), "write products with `*`, as in 2 * x"),
        };
        self.fault(self.next, cause, fix)
    }

    fn knows(&self, name: &str) -> bool {
        self.value_of(name).is_some() || self.usage(name).is_some()
    }
}

fn joined(terms: Vec<Node>, join: fn(Vec<Node>) -> Node) -> Node {
    <[Node; 1]>::try_from(terms).map_or_else(|terms| join(terms).folded(), |[only]| only)
}

fn did_you_mean<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(name, known).map(|meant| format!("did you mean `{meant}`?"))
}

/// What to write instead of a word from another language.
fn foreign_word(name: &str) -> Option<&'static str> {
    match name {
        "and" | "AND" => Some("write `&&` for \"and\""),
        "or" | "OR" => Some("write `||` for \"or\""),
        "not" | "NOT" => Some("write !(...) for \"not\""),
        "pow" => Some("write powers with `^`, as in x^2"),
        "e" => Some("define it under [parameters], or write exp(a) for e^a"),
        "π" => Some("write `pi`"),
        _ => None,
    }
}
