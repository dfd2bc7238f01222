//! Label selectors as `kubectl --selector` takes them. kube prints and matches them, but does not parse them.

use super::{names, printable};
use kube::core::{Expression, Selector};

/// Picks managed children.
pub fn managed() -> Selector {
    Expression::Equal(names::MANAGED_LABEL.into(), "true".into()).into()
}

/// Picks the objects that carry a finalizer of the host's where no other watch is sure to find them.
pub fn tracked() -> Selector {
    Expression::Equal(names::TRACKED_LABEL.into(), "true".into()).into()
}

pub fn parse(text: &str) -> Result<Selector, String> {
    let mut in_set = false;
    let terms = text.split(|character| {
        in_set = character == '(' || (in_set && character != ')');
        character == ',' && !in_set
    });
    let invalid = || format!("label selector {:?} is not valid", printable(text, 200));
    terms.map(str::trim).filter(|term| !term.is_empty()).map(|term| expression(term).ok_or_else(invalid)).collect()
}

fn expression(term: &str) -> Option<Expression> {
    if let Some((head, values)) = term.strip_suffix(')').and_then(|term| term.split_once('(')) {
        let values = values.split(',').map(word).collect::<Option<_>>()?;
        return match head.trim().rsplit_once(' ')? {
            (name, "in") => Some(Expression::In(key(name)?, values)),
            (name, "notin") => Some(Expression::NotIn(key(name)?, values)),
            _ => None,
        };
    }
    if let Some((name, value)) = term.split_once("!=") {
        return Some(Expression::NotEqual(key(name)?, word(value)?));
    }
    if let Some((name, value)) = term.split_once("==").or(term.split_once('=')) {
        return Some(Expression::Equal(key(name)?, word(value)?));
    }
    match term.strip_prefix('!') {
        Some(name) => Some(Expression::DoesNotExist(key(name)?)),
        None => Some(Expression::Exists(key(term)?)),
    }
}

fn key(text: &str) -> Option<String> {
    word(text).filter(|key| !key.is_empty())
}

fn word(text: &str) -> Option<String> {
    let text = text.trim();
    text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c)).then(|| text.into())
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_form_is_read_and_rubbish_is_refused() {
        let selector = super::parse("a=1, b==2,c!=3,d in (4, 5),e notin (6),f,!g").unwrap();
        assert_eq!(selector.to_string(), "a=1,b=2,c!=3,d in (4,5),e notin (6),f,!g");
        assert!(super::parse("").unwrap().selects_all());
        for text in ["=1", "a b", "a in 1", "a=1&watch=1"] {
            assert!(super::parse(text).is_err(), "{text}");
        }
    }
}
