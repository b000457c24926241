//! Reads the numbers and lines of a mesh file, and says where it went wrong.

const DAMAGED: &str = "the file is damaged or its counts are wrong, so export it again";

#[derive(Clone)]
pub struct Cursor<'a> {
    source: &'a str,
    bytes: &'a [u8],
    position: usize,
    /// Where the last item read began.
    item: usize,
    pub is_binary: bool,
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a str, bytes: &'a [u8]) -> Self {
        let start = if bytes.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        Self { source, bytes, position: start, item: start, is_binary: false }
    }

    /// A message with the place of the last item.
    #[cold]
    pub fn error(&self, message: impl std::fmt::Display) -> String {
        if self.is_binary {
            return format!("{}, byte {}: {message}", self.source, self.item);
        }
        let line = 1 + self.bytes[..self.item].iter().filter(|&&byte| byte == b'\n').count();
        format!("{}:{line}: {message}", self.source)
    }

    #[cold]
    pub fn damaged(&self, problem: impl std::fmt::Display) -> String {
        self.error(format!("{problem}; {DAMAGED}"))
    }

    #[cold]
    fn unexpected(&self, wanted: &str, found: &[u8]) -> String {
        if found.is_empty() {
            return self.error(format!(
                "the file ends where {wanted} should follow; it is cut short, so export or copy it again"
            ));
        }
        self.damaged(format!("expected {wanted} but found `{}`", excerpt(found)))
    }

    #[inline(always)]
    fn take_while(&mut self, keep: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = &self.bytes[self.position..];
        let length = rest.iter().position(|&byte| !keep(byte)).unwrap_or(rest.len());
        self.position += length;
        &rest[..length]
    }

    #[inline(always)]
    fn start_item(&mut self) {
        self.take_while(|byte| byte.is_ascii_whitespace());
        self.item = self.position;
    }

    /// The next word; empty at the end of the file.
    #[inline]
    pub fn word(&mut self) -> &'a [u8] {
        self.start_item();
        self.take_while(|byte| !byte.is_ascii_whitespace())
    }

    /// What is left of this line, trimmed.
    pub fn rest_of_line(&mut self) -> &'a [u8] {
        let line = self.take_while(|byte| byte != b'\n');
        self.position = self.bytes.len().min(self.position + 1);
        line.trim_ascii()
    }

    /// The next line that is not blank; empty at the end of the file.
    pub fn line(&mut self) -> &'a [u8] {
        self.start_item();
        self.rest_of_line()
    }

    /// Passes over any remarks to the next line that starts with `$`, and returns the rest of that line.
    pub fn heading(&mut self) -> Option<&'a [u8]> {
        std::iter::repeat_with(|| self.line()).take_while(|line| !line.is_empty()).find_map(|it| it.strip_prefix(b"$"))
    }

    /// Ends a record. In a text file, nothing more may stand on this line.
    #[inline]
    pub fn end_record(&mut self) -> Result<(), String> {
        if self.is_binary {
            return Ok(());
        }
        match self.rest_of_line() {
            [] => Ok(()),
            extra => Err(self.unexpected("the end of the line", extra)),
        }
    }

    pub fn end_section(&mut self, name: &[u8]) -> Result<(), String> {
        match self.line() {
            line if line.strip_prefix(b"$End") == Some(name) => Ok(()),
            line => Err(self.unexpected(&format!("`$End{}`", excerpt(name)), line)),
        }
    }

    /// Passes over a section. Its end mark may follow other bytes, since some writers start no new line after binary
    /// data.
    pub fn skip_section(&mut self, name: &[u8]) -> Result<(), String> {
        loop {
            match self.line() {
                [] => return self.end_section(name),
                line if line.strip_suffix(name).is_some_and(|rest| rest.ends_with(b"$End")) => return Ok(()),
                _ => {}
            }
        }
    }

    #[inline(always)]
    fn raw<const N: usize>(&mut self, what: &str) -> Result<[u8; N], String> {
        self.item = self.position;
        let bytes = self.bytes[self.position..].first_chunk().ok_or_else(|| self.unexpected(what, &[]))?;
        self.position += N;
        Ok(*bytes)
    }

    /// The rest of a binary file, as numbers of eight bytes; nothing of a text file.
    pub fn words_ahead(&self) -> &'a [[u8; 8]] {
        if self.is_binary { self.bytes[self.position..].as_chunks().0 } else { &[] }
    }

    /// Passes over some of the `words_ahead`.
    pub fn skip_words(&mut self, count: usize) {
        self.position += 8 * count;
    }

    /// A number that is written out even in a binary file.
    #[inline]
    pub fn written<T: std::str::FromStr>(&mut self, what: &str) -> Result<T, String> {
        let word = self.word();
        str::from_utf8(word).ok().and_then(|word| word.parse().ok()).ok_or_else(|| self.unexpected(what, word))
    }

    /// Reads a number of plain digits in one pass, since most of a file is such numbers. It leaves anything else alone.
    #[inline(always)]
    fn digits(&mut self) -> Option<u64> {
        self.start_item();
        let mut value = 0;
        for (length, &byte) in self.bytes[self.position..].iter().take(19).enumerate() {
            if !byte.is_ascii_digit() {
                return byte.is_ascii_whitespace().then(|| self.position += length).map(|()| value);
            }
            value = 10 * value + u64::from(byte - b'0');
        }
        None
    }

    /// The format's `int`.
    #[inline]
    pub fn int(&mut self, what: &str) -> Result<i64, String> {
        if self.is_binary {
            return Ok(i32::from_le_bytes(self.raw(what)?).into());
        }
        self.digits().map_or_else(|| self.written(what), |value| Ok(value as i64))
    }

    /// An `int` that may not be negative.
    #[inline]
    pub fn natural(&mut self, what: &str) -> Result<u64, String> {
        let value = self.int(what)?;
        u64::try_from(value).map_err(|_| self.unexpected(what, value.to_string().as_bytes()))
    }

    /// The format's `size_t`.
    #[inline(always)]
    pub fn size(&mut self, what: &str) -> Result<u64, String> {
        if self.is_binary {
            return Ok(u64::from_le_bytes(self.raw(what)?));
        }
        self.digits().map_or_else(|| self.written(what), Ok)
    }

    #[inline(always)]
    pub fn real(&mut self, what: &str) -> Result<f64, String> {
        if self.is_binary { Ok(f64::from_le_bytes(self.raw(what)?)) } else { self.written(what) }
    }

    #[inline]
    pub fn skip_reals(&mut self, count: u64, what: &str) -> Result<(), String> {
        (0..count).try_for_each(|_| self.real(what).map(drop))
    }

    pub fn bytes_left(&self) -> usize {
        self.bytes.len() - self.position
    }

    /// Refuses a count, just read, of more items than there are bytes left.
    pub fn plausible(&self, count: u64, items: &str) -> Result<u64, String> {
        let left = self.bytes_left();
        if count <= left as u64 {
            return Ok(count);
        }
        Err(self.error(format!(
            "{count} {items} are announced but only {left} bytes follow; the file is cut short or its counts are \
             wrong, so export it again"
        )))
    }

    /// A `size_t` that counts the items to come.
    pub fn count(&mut self, items: &str) -> Result<u64, String> {
        let count = self.size("a count")?;
        self.plausible(count, items)
    }
}

/// The start of some bytes, fit to print.
pub fn excerpt(bytes: &[u8]) -> String {
    bytes[..bytes.len().min(40)].escape_ascii().to_string()
}
