//! Names the characters that come with text copied from a page or a word processor: a reader sees nothing wrong.

/// What to add to a message about this text, if it has a character that cannot be seen or passes for another.
pub fn remark(text: &str) -> Option<String> {
    let words = text.split(|c: char| !c.is_alphabetic());
    // A word with other foreign letters is simply foreign.
    let latin_words = words.filter(|word| word.chars().all(|c| c.is_ascii() || latin_twin(c).is_some()));
    let letter = latin_words.flat_map(str::chars).find_map(|c| Some((c, latin_twin(c)?)));
    let letter = letter.map(|(c, twin)| (c, ("a Greek or Cyrillic letter", format!("type the Latin `{twin}`"))));
    let (c, (name, fix)) = text.chars().find_map(|c| Some((c, describe(c)?))).or(letter)?;
    Some(format!("it has {name} (U+{:04X}): {fix}", u32::from(c)))
}

/// Its name, and what to do about it.
fn describe(c: char) -> Option<(&'static str, String)> {
    let (name, fix) = match c {
        '\u{a0}' | '\u{2007}' | '\u{202f}' => ("a no-break space", "remove non-breaking spaces, or type plain ones"),
        _ if c.is_whitespace() && !c.is_ascii() => ("a typographic space", "type a plain space"),
        '\u{200b}' | '\u{2060}' => ("an invisible zero-width space", "delete it"),
        '\u{feff}' => ("an invisible byte order mark", "delete it"),
        '\u{ad}' => ("an invisible soft hyphen", "delete it"),
        '\u{34f}'
        | '\u{61c}'
        | '\u{180e}'
        | '\u{200c}'..='\u{200f}'
        | '\u{202a}'..='\u{202e}'
        | '\u{2061}'..='\u{206f}'
        | '\u{3164}'
        | '\u{fe00}'..='\u{fe0f}' => ("an invisible formatting character", "delete it"),
        _ if c.is_control() && !matches!(c, '\t' | '\n' | '\r') => ("an invisible control character", "delete it"),
        '\u{2010}'..='\u{2015}' | '\u{2212}' => ("a typographic dash or minus sign", "type a plain `-`"),
        '\u{2018}'..='\u{201f}' | '\u{2032}' | '\u{2033}' => ("a typographic quote", "type plain quotes (\")"),
        '\u{ff01}'..='\u{ff5e}' => {
            return Some((
                "a full-width character",
                format!("type a plain `{}`", char::from_u32(u32::from(c) - 0xfee0)?),
            ));
        }
        _ => return None,
    };
    Some((name, fix.into()))
}

fn latin_twin(c: char) -> Option<char> {
    const FOREIGN: &str = "аеорсухіјѕАВЕКМНОРСТХοΑΒΕΖΗΙΚΜΝΟΡΤΥΧ";
    const LATIN: &str = "aeopcyxijsABEKMHOPCTXoABEZHIKMNOPTYX";
    FOREIGN.chars().zip(LATIN.chars()).find(|pair| pair.0 == c).map(|pair| pair.1)
}

#[cfg(test)]
mod tests {
    use super::remark;

    #[test]
    fn only_what_deceives_is_remarked_on() {
        assert!(remark("size =\u{a0}1").unwrap().contains("a no-break space (U+00A0)"));
        assert!(remark("2 * \u{445}").unwrap().ends_with("(U+0445): type the Latin `x`"));
        assert!(remark("f\u{ff08}x)").unwrap().ends_with("type a plain `(`"));
        assert_eq!(["heiße Seite", "медь", "α * ΔT", "20 °C\t\r\n"].map(remark), [None, None, None, None]);
    }
}
