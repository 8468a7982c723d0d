//! Finds which names came from the same expansion of a `macro_rules!` macro.
//!
//! A procedural macro cannot compare the hygiene of two tokens, but rustc compares that of a
//! macro's variables by the rule that it uses for locals and labels. So the question is put as a
//! macro. For a *sample* among the names it declares `$c0` with that name's hygiene, and its body
//! has one `$c0` with the hygiene of each other name:
//!
//! ```text
//! macro_rules! ask { ($c0:tt; ..) => { expanded_kernels! { [[$c0] [$c0] [$c0]] .. } } }
//! ask! { 0; .. }                    // expanded_kernels! { [[0] [$c0] [0]] .. }
//! ```
//!
//! rustc replaces those that match the sample and leaves the others, which go on to the next
//! round. A module that no macro wrote takes one.

use proc_macro2::{Ident, Literal, Span, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::parse::{Parse, ParseStream};
use trilby_frontends::kir::Context;

/// What is known of the names of a module.
pub(crate) struct Survey {
    /// How many rounds have been answered.
    round: u32,
    /// For each name in order, its context, once that is known.
    contexts: Vec<Option<Context>>,
}

/// The most samples in a round. Each round counts towards rustc's limit on recursion, and each
/// sample costs two tokens for every name that is left.
const MOST_SAMPLES: u32 = 64;

impl Survey {
    pub(crate) fn new(names: usize) -> Survey {
        Survey { round: 0, contexts: vec![None; names] }
    }

    /// The context of each name, if no more rounds are needed. The first name's is 0.
    pub(crate) fn result(&self) -> Option<Vec<Context>> {
        self.contexts.iter().copied().collect()
    }

    /// The next round, which ends in `expanded_kernels!` with the survey and then `rest`.
    pub(crate) fn ask(&self, names: &[Span], rest: TokenStream) -> TokenStream {
        let open: Vec<Span> = self.open().map(|index| names[index]).collect();
        let variable = |sample: usize, span: Span| Ident::new(&format!("c{sample}"), span);
        let declared: Vec<Ident> = (open.iter().step_by(self.stride()).enumerate())
            .map(|(sample, &span)| variable(sample, span))
            .collect();
        let questions = open.iter().map(|&span| {
            let uses = (0..declared.len()).map(|sample| variable(sample, span));
            quote!([#($#uses)*])
        });
        let numbers = (0..declared.len()).map(Literal::usize_unsuffixed);
        let known = self.contexts.iter().map(|context| context.map_or(quote!(_), |c| quote!(#c)));
        let (name, round) = (format_ident!("__hygiene_{}", self.round), self.round);
        quote! {
            macro_rules! #name {
                (#($#declared:tt)*; $($rest:tt)*) => {
                    ::trilby::__private::expanded_kernels! { [#(#questions)*] $($rest)* }
                };
            }
            #name! { #(#numbers)*; #round [#(#known)*] #rest }
        }
    }

    /// The positions of the names whose context is not known.
    fn open(&self) -> impl Iterator<Item = usize> {
        (0..self.contexts.len()).filter(|&index| self.contexts[index].is_none())
    }

    /// How far apart the samples are among the open names.
    fn stride(&self) -> usize {
        let samples = 4u32.saturating_pow(self.round).min(MOST_SAMPLES);
        self.open().count().div_ceil(samples as usize).max(1)
    }

    /// Takes in the first sample that each open name has matched.
    fn learn(&mut self, matches: Vec<Option<u32>>) {
        let (open, stride): (Vec<_>, _) = (self.open().collect(), self.stride());
        for (position, (index, matched)) in open.into_iter().zip(matches).enumerate() {
            // A sample is in its own context whatever an editor's expander says, so rounds end.
            let own = (position % stride == 0).then_some((position / stride) as u32);
            self.contexts[index] = matched.or(own).map(|sample| self.round * MOST_SAMPLES + sample);
        }
        self.round += 1;
    }
}

/// Reads what [`Survey::ask`] expands to.
impl Parse for Survey {
    fn parse(input: ParseStream) -> syn::Result<Survey> {
        let number =
            |token: TokenTree| syn::parse2::<syn::LitInt>(token.into()).ok()?.base10_parse().ok();
        let list = || input.parse::<proc_macro2::Group>().map(|list| list.stream().into_iter());
        let first_match = |answer| match answer {
            TokenTree::Group(answer) => answer.stream().into_iter().find_map(number),
            _ => None,
        };
        let matches = list()?.map(first_match).collect();
        let round = input.parse::<syn::LitInt>()?.base10_parse()?;
        let mut survey = Survey { round, contexts: list()?.map(number).collect() };
        survey.learn(matches);
        Ok(survey)
    }
}
