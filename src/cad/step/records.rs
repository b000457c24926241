//! The records of a STEP file (ISO 10303-21). Each is split into its values only when it is asked for.

use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Reference(u64),
    /// A string as it is written, without the outer quotes.
    Text(&'a [u8]),
    /// A keyword, a number or an enumeration.
    Word(&'a [u8]),
    End,
}

#[derive(Clone, Copy, Default)]
pub struct Record<'a>(&'a [u8]);

impl<'a> Record<'a> {
    /// Takes the next token off the front.
    fn next_token(&mut self) -> Option<Token<'a>> {
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.+-#".contains(byte);
        loop {
            let (length, token) = match *self.0.first()? {
                b';' => (1, Some(Token::End)),
                b'/' if self.0.starts_with(b"/*") => (self.0.windows(2).skip(2).position(|it| it == b"*/")? + 4, None),
                b'\'' => {
                    // A quote within a string is written twice.
                    let mut end = 0;
                    while self.0.get(end) == Some(&b'\'') {
                        end += self.0[end + 1..].iter().position(|&byte| byte == b'\'')? + 2;
                    }
                    (end, Some(Token::Text(&self.0[1..end - 1])))
                }
                first if is_word(&first) => {
                    let word = &self.0[..self.0.iter().position(|byte| !is_word(byte)).unwrap_or(self.0.len())];
                    let number = word.strip_prefix(b"#").and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
                    (word.len(), Some(number.map_or(Token::Word(word), Token::Reference)))
                }
                _ => (1, None),
            };
            self.0 = &self.0[length..];
            if token.is_some() {
                return token;
            }
        }
    }

    fn tokens(mut self) -> impl Iterator<Item = Token<'a>> {
        std::iter::from_fn(move || self.next_token())
    }

    pub fn words(self) -> impl Iterator<Item = &'a str> {
        self.tokens().filter_map(|token| if let Token::Word(word) = token { str::from_utf8(word).ok() } else { None })
    }

    /// The first keyword. A complex record has several.
    pub fn kind(self) -> &'a str {
        self.words().next().unwrap_or_default()
    }

    pub fn has(self, word: &str) -> bool {
        self.words().any(|own| own == word)
    }

    pub fn references(self) -> Vec<u64> {
        self.tokens().filter_map(|token| if let Token::Reference(id) = token { Some(id) } else { None }).collect()
    }

    pub fn numbers(self) -> impl Iterator<Item = f64> {
        self.words().filter_map(|word| word.parse().ok())
    }

    pub fn texts(self) -> impl Iterator<Item = String> {
        self.tokens().filter_map(|token| if let Token::Text(text) = token { Some(decoded(text)) } else { None })
    }
}

/// A string without its escapes and line breaks.
fn decoded(written: &[u8]) -> String {
    let text = String::from_utf8_lossy(written).replace("''", "'").replace(['\r', '\n'], "");
    let (mut plain, mut rest) = (String::new(), text.as_str());
    let codes = |digits: &str, width: usize| -> Vec<u32> {
        digits
            .as_bytes()
            .chunks(width)
            .filter_map(|it| u32::from_str_radix(str::from_utf8(it).ok()?, 16).ok())
            .collect()
    };
    while let Some((before, escape)) = rest.split_once('\\') {
        plain += before;
        let wide = |mark: &str| escape.strip_prefix(mark)?.split_once("\\X0\\");
        let narrow = escape.strip_prefix("X\\").and_then(|after| after.split_at_checked(2));
        rest = if let Some((digits, after)) = wide("X2\\") {
            plain += &String::from_utf16_lossy(&codes(digits, 4).into_iter().map(|it| it as u16).collect::<Vec<_>>());
            after
        } else if let Some((digits, after)) = wide("X4\\").or(narrow) {
            plain.extend(codes(digits, 8).into_iter().filter_map(char::from_u32));
            after
        } else if let Some((letter, after)) = escape.strip_prefix("S\\").and_then(|after| after.split_at_checked(1)) {
            plain.push(char::from(letter.as_bytes()[0] | 0x80));
            after
        } else {
            plain.push('\\');
            escape.strip_prefix('\\').unwrap_or(escape)
        };
    }
    plain + rest
}

pub struct Records<'a> {
    by_id: FxHashMap<u64, Record<'a>>,
    /// The numbers of the records of each kind, in the order of the file.
    by_kind: FxHashMap<&'a str, Vec<u64>>,
}

impl<'a> Records<'a> {
    /// What cannot be understood is passed over, since Gmsh is the judge of the file.
    pub fn new(bytes: &'a [u8]) -> Self {
        let (mut records, mut rest) =
            (Self { by_id: FxHashMap::default(), by_kind: FxHashMap::default() }, Record(bytes));
        while let Some(first) = rest.next_token() {
            let start = rest.0;
            while first != Token::End && rest.next_token().is_some_and(|token| token != Token::End) {}
            if let Token::Reference(id) = first {
                let record = Record(&start[..start.len() - rest.0.len()]);
                records.by_id.insert(id, record);
                records.by_kind.entry(record.kind()).or_default().push(id);
            }
        }
        records
    }

    /// An empty record stands for one that is missing.
    pub fn get(&self, id: u64) -> Record<'a> {
        self.by_id.get(&id).copied().unwrap_or_default()
    }

    /// The record that the `index`th reference of a record names.
    pub fn follow(&self, record: Record, index: usize) -> Record<'a> {
        record.references().get(index).map(|&id| self.get(id)).unwrap_or_default()
    }

    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = (u64, Record<'a>)> {
        self.by_kind.get(kind).into_iter().flatten().map(|&id| (id, self.get(id)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_and_comments_hide_what_is_in_them() {
        let text = b"HEADER; /* #1=A(); */ #2 = PRODUCT('a;''b'' #9',\n'K\\X2\\00FC\\X0\\hl\\X\\E4\\S\\_\\\\',(#3, #4), -1.5E1);#3=(A()B(.C.));";
        let records = Records::new(text);
        let product = records.get(2);
        assert_eq!(product.texts().collect::<Vec<_>>(), ["a;'b' #9", "Kühläß\\"]);
        assert_eq!((product.references(), product.numbers().next()), (vec![3, 4], Some(-15.0)));
        assert!(records.follow(product, 0).has(".C.") && records.get(1).kind().is_empty());
    }
}
