//! Word errors between two transcripts.

use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::UnicodeNormalization;

/// A run of letters, or one character of a script that is written without spaces, where words cannot be told apart.
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    let letter = r"[\p{Alphabetic}\p{N}\p{M}]";
    let unspaced = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]";
    Regex::new(&format!(r"[{letter}&&{unspaced}]\p{{M}}*|[{letter}--{unspaced}]+")).expect("the pattern is valid")
});

/// Lower case, with apostrophes and invisible joiners dropped, and all other punctuation taken as a space.
pub fn normalise(text: &str) -> Vec<String> {
    let is_dropped = |character: &char| matches!(character, '\'' | '’' | 'ʼ' | '\u{ad}' | '\u{200d}' | '\u{2060}');
    let text: String = text.to_lowercase().nfkc().filter(|character| !is_dropped(character)).collect();
    WORD.find_iter(&text).map(|word| word.as_str().to_owned()).collect()
}

/// The fewest substitutions, deletions and insertions that turn one into the other.
pub fn errors(reference: &Vec<String>, heard: &Vec<String>) -> usize {
    // Inference does not end on macOS, where a dependency iterates over references to its own types.
    strsim::generic_levenshtein::<Vec<String>, Vec<String>, &String, &String>(reference, heard)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_punctuation_and_the_spelling_of_accents_are_no_errors() {
        assert_eq!(normalise(" It’s a well-known CAFE\u{301}!\n"), normalise("its a well known café"));
        assert_eq!(errors(&normalise("one two three four"), &normalise("one too three four five")), 2);
    }

    #[test]
    fn a_script_without_spaces_is_counted_by_the_character() {
        assert_eq!(normalise("我用 iPhone打电话。"), ["我", "用", "iphone", "打", "电", "话"]);
        assert_eq!(normalise("コーヒーです"), ["コ", "ー", "ヒ", "ー", "で", "す"]);
        assert_eq!(normalise("ดีมาก"), ["ดี", "ม", "า", "ก"]);
        assert_eq!(normalise("안녕 하세요 नमस्ते"), ["안녕", "하세요", "नमस्ते"]);
        assert_eq!(errors(&normalise("今天天气很好"), &normalise("今天 天汽 很好")), 1);
    }
}
