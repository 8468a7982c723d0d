//! Parameter flattening: gives every kernel the same sort of parameters, which are the context, the
//! buffers, and then scalars.
//!
//! ```text
//! fn k(p: float2, v: &Array<f32>)   ──►   fn k(kc: KernelContext, v: &Array<f32>, p_x: f32, p_y: f32)
//! ```

use trilby_ir::{Cursor, Function, Op, Type, Value, Values};

pub(super) fn flatten(function: &Function) -> Function {
    let mut flat = Function::new(&function.name);
    flat.span = function.span;
    let mut cursor = Cursor::new(&mut flat);
    let context = declare(&mut cursor, &Type::Context);
    let mut arguments = vec![context; function.params().len()];
    for is_wanted in [Type::is_reference, Type::is_data] {
        for (&param, argument) in function
            .params()
            .iter()
            .zip(&mut arguments)
            .filter(|(param, _)| is_wanted(function.ty(**param)))
        {
            *argument = declare(&mut cursor, function.ty(param));
            cursor.suggest_name(*argument, function.name(param).cloned());
        }
    }
    cursor.splice(function, &arguments, None);
    // A dump needs distinct names for the new parameters.
    for (position, param) in cursor.params().to_vec().into_iter().enumerate() {
        cursor.suggest_name(param, Some(format!("__{position}").into()));
    }
    flat
}

/// New parameters for a `ty`, put together as one value, which folding takes apart again.
fn declare(cursor: &mut Cursor, ty: &Type) -> Value {
    if ty.member_count() == 0 {
        let body = cursor.body();
        return cursor.add_param(body, ty.clone());
    }
    let members: Values = ty.members().map(|(member, _)| declare(cursor, &member)).collect();
    cursor.value(Op::Construct(ty.clone()), &members)
}
