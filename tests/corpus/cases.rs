//! The list of cases.

#![allow(unreachable_pub, reason = "each case is also the root of a kernel's source")]

use crate::Case;

macro_rules! cases {
    ($($name:ident,)*) => {
        $(mod $name;)*

        pub(crate) const CASES: &[Case] = &[$(Case {
            name: stringify!($name),
            text: include_str!(concat!("cases/", stringify!($name), ".rs")),
            run: $name::run,
        }),*];
    };
}

cases! {
    adaptors,
    array_views,
    arrays,
    assertions,
    associated_items,
    attention,
    bit_operators,
    borrowing_structs,
    byte_text,
    chunks,
    closure_arguments,
    closure_captures,
    conditional_lets,
    const_fn,
    const_generics,
    containers,
    conversions,
    default_methods,
    defaults,
    derived_order,
    early_ends,
    evaluation_contexts,
    extension_traits,
    extremes,
    generic_functions,
    generic_structs,
    generic_traits,
    impl_trait,
    imports,
    indexing,
    integer_methods,
    labels,
    layer_norm,
    local_items,
    methods,
    modules,
    nested_iterators,
    opaque_types,
    operators,
    option_methods,
    option_slots,
    own_iterators,
    payloads,
    plain_enums,
    promoted_literals,
    question_mark,
    range_patterns,
    ranges,
    rarer_methods,
    rarer_numbers,
    reference_patterns,
    results,
    searches,
    shared_bounds,
    sizes,
    slice_parts,
    slice_patterns,
    slice_reads,
    slice_writes,
    sorting,
    state_machine,
    std_paths,
    tuple_structs,
    wrappers,
    written_order,
}
