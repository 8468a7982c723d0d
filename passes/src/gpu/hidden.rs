//! The parameters that a shader has and its kernel has not.

use trilby_ir::{Function, Scalar, Type, Value};

/// What the host must supply for such a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Hidden {
    /// A buffer of `u32` zeros, as long as the [`Log`](super::Log) says.
    Log,
    /// A buffer of one `u32`, which the host changes from 0 when the launch's time is up.
    Expired,
    /// The `i32` 1. A driver's compiler cannot know that, so what depends on it is behind an
    /// optimisation barrier.
    One,
}

/// The hidden parameters of one shader, in order.
#[derive(Clone, Debug, Default)]
pub struct HiddenParams(Vec<(Hidden, Value)>);

impl HiddenParams {
    /// Each, with the parameter that it is.
    pub fn iter(&self) -> impl Iterator<Item = (Hidden, Value)> {
        self.0.iter().copied()
    }

    /// The parameter for `wanted`, which `function` gains if it lacks it.
    pub(super) fn get(&mut self, function: &mut Function, wanted: Hidden) -> Value {
        if let Some((_, param)) = self.iter().find(|&(hidden, _)| hidden == wanted) {
            return param;
        }
        let (name, ty) = match wanted {
            Hidden::Log => ("__log", Type::buffer_mut(1, Scalar::U32)),
            Hidden::Expired => ("__expired", Type::buffer_mut(1, Scalar::U32)),
            Hidden::One => ("__one", Type::I32),
        };
        let param = function.add_param(function.body(), ty);
        function.suggest_name(param, Some(name.into()));
        self.0.push((wanted, param));
        param
    }
}
