//! Writes tokens out as text, each at its own line and column, so that a position in the text is
//! one in the Rust file.

use proc_macro2::{Delimiter, Group, Spacing, Span, TokenStream, TokenTree};

/// A line and a column, both from 1.
type Position = (u32, u32);

pub(crate) struct Layout {
    pub(crate) text: String,
    /// Where each token starts in the text, in order.
    tokens: Vec<(Position, Span)>,
    /// Each token and each group at any depth, with where it starts and ends, by their starts.
    trees: Vec<([Position; 2], TokenTree)>,
    /// Where each token starts whose hygiene can matter: words, labels, and strings, which may be formats.
    pub(crate) names: Vec<(Position, Span)>,
    end: Position,
    /// Whether the next token is the rest of an operator or a label.
    is_joined: bool,
}

impl Layout {
    pub(crate) fn of(tokens: TokenStream) -> Layout {
        let (text, trees, names) = Default::default();
        let mut layout =
            Layout { text, tokens: Vec::new(), trees, names, end: (1, 1), is_joined: false };
        layout.stream(tokens);
        layout
    }

    /// The first and the last token in a stretch of the text.
    pub(crate) fn tokens_at(&self, span: trilby_ir::Span) -> Option<[Span; 2]> {
        let last_before = |position: Position| {
            let count = self.tokens.partition_point(|&(start, _)| start < position);
            Some(self.tokens[count.checked_sub(1)?].1)
        };
        Some([
            last_before((span.line, span.column + 1))?,
            last_before((span.end_line, span.end_column))?,
        ])
    }

    /// All of the tokens in a stretch of the text.
    pub(crate) fn trees_at(&self, span: trilby_ir::Span) -> TokenStream {
        let (mut next, end) = ((span.line, span.column), (span.end_line, span.end_column));
        let first = self.trees.partition_point(|&([start, _], _)| start < next);
        let inside = self.trees[first..].iter().take_while(|([start, _], _)| *start < end);
        let outermost = inside.filter(|&&([start, last], _)| {
            let is_outermost = start >= next && last <= end;
            next = if is_outermost { last } else { next };
            is_outermost
        });
        outermost.map(|(_, tree)| tree.clone()).collect()
    }

    fn stream(&mut self, tokens: TokenStream) {
        for token in tokens {
            let (tree, first) = (self.trees.len(), self.tokens.len());
            self.trees.push(([self.end; 2], token.clone()));
            match &token {
                TokenTree::Group(group) => self.group(group),
                _ => self.token(&token.to_string(), token.span()),
            }
            self.trees[tree].0 =
                [self.tokens.get(first).map_or(self.end, |&(start, _)| start), self.end];
            self.is_joined =
                matches!(token, TokenTree::Punct(mark) if mark.spacing() == Spacing::Joint);
        }
    }

    fn group(&mut self, group: &Group) {
        let [open, close] = match group.delimiter() {
            Delimiter::Brace => ["{", "}"],
            Delimiter::Bracket => ["[", "]"],
            Delimiter::None if !needs_parentheses(group.stream()) => {
                return self.stream(group.stream());
            }
            Delimiter::Parenthesis | Delimiter::None => ["(", ")"],
        };
        self.token(open, group.span_open());
        self.is_joined = false;
        self.stream(group.stream());
        self.token(close, group.span_close());
    }

    fn token(&mut self, text: &str, span: Span) {
        let wanted = (span.start().line as u32, span.start().column as u32 + 1);
        // Tokens that another macro made may come from anywhere, and must still stay apart.
        let touches = self.tokens.last().is_some_and(|(_, last)| last.end() == span.start());
        match wanted {
            _ if self.is_joined => {}
            (line, column) if wanted > self.end => {
                self.write(&"\n".repeat((line - self.end.0) as usize));
                self.write(&" ".repeat((column - self.end.1) as usize));
            }
            _ if wanted == self.end && touches => {}
            _ => self.write(" "),
        }
        self.tokens.push((self.end, span));
        if text.starts_with(|first: char| first.is_alphabetic() || "_'\"".contains(first)) {
            self.names.push((self.end, span));
        }
        self.write(text);
    }

    fn write(&mut self, text: &str) {
        self.text += text;
        for character in text.chars() {
            let (line, column) = self.end;
            self.end = if character == '\n' { (line + 1, 1) } else { (line, column + 1) };
        }
    }
}

/// Whether what `macro_rules!` put in for a variable is an expression that an operator beside it
/// could take apart. It may also be a statement, a block or an option, which must stay bare.
fn needs_parentheses(tokens: TokenStream) -> bool {
    use syn::Expr::{Binary, Break, Cast, Range, Reference, Return, Struct, Unary};
    matches!(
        syn::parse2(tokens),
        Ok(Binary(_)
            | Break(_)
            | Cast(_)
            | Range(_)
            | Reference(_)
            | Return(_)
            | Struct(_)
            | Unary(_))
    )
}
