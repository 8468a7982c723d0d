//! Gives everything in a dump a distinct, valid name.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Name, Type};

/// The words that are names only after `r#`.
const KEYWORDS: &[&str] = &[
    "abstract", "as", "async", "await", "become", "box", "break", "const", "continue", "do", "dyn",
    "else", "enum", "extern", "false", "final", "fn", "for", "gen", "if", "impl", "in", "let",
    "loop", "macro", "match", "mod", "move", "mut", "override", "priv", "pub", "ref", "return",
    "static", "struct", "trait", "true", "try", "type", "typeof", "unsafe", "unsized", "use",
    "virtual", "where", "while", "yield",
];

/// The words that are never names.
const RESERVED: &[&str] = &["_", "Self", "crate", "self", "super"];

/// The free functions of the language, apart from the vector constructors.
pub const FUNCTIONS: &[&str] = &[
    "check_clamp",
    "check_divisor",
    "check_index",
    "check_range",
    "check_step",
    "private",
    "unspecified",
    "work_item",
];

/// Whether source text can use `name` for an item, a field or a variable.
pub fn is_identifier(name: &str) -> bool {
    let starts = name.starts_with(|c: char| c == '_' || unicode_ident::is_xid_start(c));
    starts && name.chars().all(unicode_ident::is_xid_continue) && !RESERVED.contains(&name)
}

/// Whether source text must write `r#` before `name`.
pub fn is_keyword(name: &str) -> bool {
    KEYWORDS.contains(&name)
}

/// `name` as source text writes it.
pub(super) fn spelled(name: &str) -> String {
    if is_keyword(name) { format!("r#{name}") } else { name.into() }
}

/// The names in use. Asking for names that are already distinct gives them back, which is why a
/// dump prints as itself.
#[derive(Clone, Default)]
pub(super) struct Names {
    /// Those of the scope round this one, which clones share.
    outer: Rc<FxHashSet<Name>>,
    taken: FxHashSet<Name>,
    /// The last number tried after each stem.
    counters: FxHashMap<String, usize>,
}

impl Names {
    pub(super) fn within(outer: FxHashSet<Name>) -> Names {
        Names { outer: Rc::new(outer), ..Names::default() }
    }

    /// Takes `name`, if it is free.
    fn take(&mut self, name: &Name) -> bool {
        !self.outer.contains(name) && self.taken.insert(name.clone())
    }

    pub(super) fn reserve(&mut self, name: Name) {
        self.taken.insert(name);
    }

    /// A new name for a helper or a table, which must not hide what the language defines.
    pub(super) fn item(&mut self, hint: &Name) -> Name {
        if FUNCTIONS.contains(&&**hint) || Type::from_name(hint).is_some() {
            self.reserve(hint.clone());
        }
        self.fresh(Some(hint))
    }

    /// A new name: `hint` if that is free, else `hint_1`; `v1` without a usable hint.
    pub(super) fn fresh(&mut self, hint: Option<&Name>) -> Name {
        let stem = match hint.filter(|hint| is_identifier(hint)) {
            Some(hint) if self.take(hint) => return hint.clone(),
            Some(hint) => format!("{hint}_"),
            None => "v".into(),
        };
        loop {
            let counter = self.counters.entry(stem.clone()).or_default();
            *counter += 1;
            let name: Name = format!("{stem}{counter}").into();
            if self.take(&name) {
                return name;
            }
        }
    }
}
