//! Mutates real files. Whatever comes out gives located errors with hints, or kernels whose dumps
//! parse. `TRILBY_FUZZ=N` runs N cases.

use std::path::PathBuf;

use fastrand::Rng;
use trilby_frontends::kir;

use crate::{dump, files, files_of_kind};

const WORDS: &str = "return break continue loop if else match let mut as _ & && * - ! .. ..= = += \
    ( ) [ ] { } , ; . :: 'a 0 1 -1 2147483648 0.5 1e99 true u8 u64 f16 f8e4m3 bool float3 kc x \
    (return) (0,1) () [0;2] .0 .x .len() .rev() .step_by(2) .float_view() .array_view() \"{}\" é \
    #[parallel] #[kernel] KernelContext Self self super T Some(x) None Option<T> usize impl dyn ? | || @ \
    |x| move ref < > <T> ::<_> .iter() .next() .sum() .unwrap() .into() &mut where pub const type";

/// What the files of the corpus lack.
const CALLER: &str = "
#[kernel]
fn each_row(kc: KernelContext, ints: &Array<i32>, floats: &Array<f32>, out: &mut Array<u32>) {
    run(ints.array_view(), floats.array_view(), out.array_view());
}";

/// Words and single marks, each with the white space before it.
fn tokens(text: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let (mut tokens, mut rest) = (Vec::new(), text);
    while let Some(first) = rest.trim_start().chars().next() {
        let start = rest.trim_start();
        let after = if is_word(first) {
            start.trim_start_matches(is_word)
        } else {
            &start[first.len_utf8()..]
        };
        tokens.push(&rest[..rest.len() - after.len()]);
        rest = after;
    }
    tokens
}

/// Most changes keep the syntax, so that they reach the checker and the builder.
fn mutate(tokens: &mut Vec<String>, random: &mut Rng) {
    let kind = |token: &str| {
        token.trim_start().chars().next().map(|c| (c.is_alphabetic(), c.is_numeric()))
    };
    let (at, other) = (random.usize(..tokens.len()), random.usize(..tokens.len()));
    let line = |at: usize| {
        let start = tokens[..=at].iter().rposition(|token| token.contains('\n')).unwrap_or(0);
        start..at + 1 + tokens[at + 1..].iter().take_while(|token| !token.contains('\n')).count()
    };
    let word = format!(" {}", random.choice(WORDS.split_whitespace().collect::<Vec<_>>()).unwrap());
    match random.u8(..10) {
        0 => tokens[at] = word,
        1 => tokens.insert(at, word),
        2 => tokens[at].clear(),
        3 => line(at).for_each(|at| tokens[at].clear()),
        4 | 5 => {
            let (start, copy) = (line(at).start, tokens[line(other)].concat());
            tokens.insert(start, copy);
        }
        _ => {
            let Some(at) = (at..tokens.len()).find(|&at| kind(&tokens[at]) != Some((false, false)))
            else {
                return;
            };
            let near = tokens[at.saturating_sub(random.usize(..200))..].iter();
            let like = near.into_iter().find(|token| kind(token) == kind(&tokens[at]));
            let like =
                like.filter(|_| random.u8(..4) > 0).map(|like| format!(" {}", like.trim_start()));
            tokens[at] = like.unwrap_or(word);
        }
    }
}

#[test]
fn no_text_makes_a_panic() {
    let folders = ["tests/lowering", "tests/dumps", "tests/errors", "../benchmarks/kernels"];
    fuzz(&folders.map(files).concat(), 1500);
}

#[test]
fn no_change_to_the_corpus_makes_a_panic() {
    let mut seeds = files_of_kind("../tests/corpus/cases", "rs");
    seeds.iter_mut().for_each(|(_, text)| *text += CALLER);
    fuzz(&seeds, 300);
}

fn fuzz(seeds: &[(PathBuf, String)], usual_count: u64) {
    let cases = std::env::var("TRILBY_FUZZ").map_or(usual_count, |count| count.parse().unwrap());
    let (mut accepted, mut failures) = (0, Vec::new());
    for case in 0..cases {
        let mut random = Rng::with_seed(case);
        let seed = &seeds[random.usize(..seeds.len())].1;
        let mut tokens = tokens(seed).into_iter().map(String::from).collect();
        (0..random.u8(1..=3)).for_each(|_| mutate(&mut tokens, &mut random));
        let text = tokens.concat();
        let outcome = std::panic::catch_unwind(|| match kir::parse("test.kir", &text, &[]) {
            Ok(_) => !dump(&text).is_empty(),
            Err(errors) => {
                let shown = kir::render("test.kir", &text, &errors);
                assert!(
                    errors.iter().all(|error| error.help.is_some() && error.span.line > 0),
                    "{shown}"
                );
                // The builder's own type errors would mean that the checker has missed one.
                assert!(!shown.contains("restructure this"), "{shown}");
                false
            }
        });
        match outcome {
            Ok(is_accepted) => accepted += u64::from(is_accepted),
            Err(_) => failures.push(format!("==== case {case}:\n{text}\n")),
        }
    }
    assert!(failures.is_empty(), "{}", failures.concat());
    assert!(accepted > cases / 20, "only {accepted} cases reach the builder");
}
