//! A kernel with its arguments.

use std::time::Duration;

use smallvec::SmallVec;
use trilby_backends::{Buffer, Launch};
use trilby_ir::{Constant, Mutability, Type, limits};

use crate::blame::Blame;
use crate::element::{describe, for_each_scalar, is_same};
use crate::storage::{Access, Use, Window};
use crate::{AnyArray, Array, Axes, Element, Error, Kernel, Param, Result};

/// A kernel with its arguments, for [`Accelerator::launch`](crate::Accelerator::launch) or
/// [`TaskGraph::task`](crate::TaskGraph::task).
///
/// Arguments are checked as they are given. The first mistake is the error of the launch.
#[must_use = "a call does nothing until it is launched"]
pub struct Call<'a> {
    pub(crate) kernel: &'a Kernel,
    pub(crate) arrays: SmallVec<[Use<'a>; 4]>,
    pub(crate) scalars: SmallVec<[Constant; 6]>,
    pub(crate) settings: Settings,
    pub(crate) blame: Blame,
    given: usize,
    error: Option<Box<Error>>,
}

/// All of a call but its kernel and arguments.
#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) range: Option<[u32; 3]>,
    pub(crate) group: Option<[u32; 3]>,
    pub(crate) bounds_checks: bool,
    pub(crate) timeout: Option<Duration>,
}

impl Kernel {
    /// Starts a call. Give it each argument in order, with [`Call::arg`].
    pub fn call(&self) -> Call<'_> {
        let settings = Settings { range: None, group: None, bounds_checks: true, timeout: None };
        let (arrays, scalars) = Default::default();
        Call {
            kernel: self,
            arrays,
            scalars,
            settings,
            blame: Blame::of(None),
            given: 0,
            error: None,
        }
    }
}

impl<'a> Call<'a> {
    /// Gives the next parameter its argument.
    #[inline]
    pub fn arg(mut self, argument: impl Argument<'a>) -> Self {
        argument.bind(&mut self);
        self
    }

    /// Sets the work-items in x, y and z: `n`, `[width, height]` or `[width, height, depth]`.
    ///
    /// The default is the shape of the first `&mut` array, whose last axis is x. A kernel that
    /// scatters or reduces into that array, as a histogram does, is refused without a range.
    pub fn range<const N: usize>(mut self, range: impl Axes<N>) -> Self {
        self.settings.range = self.extents("range", &range.axes());
        self
    }

    /// Sets the size of a work-group in x, y and z, in place of the kernel's own.
    pub fn group<const N: usize>(mut self, group: impl Axes<N>) -> Self {
        self.settings.group = self.extents("group", &group.axes());
        self
    }

    /// Ends the launch with a [`Cause::TimeLimit`](crate::Cause) fault if its kernel runs for longer
    /// than `limit`. The time to compile, and that of earlier launches, do not count.
    ///
    /// Such a launch has code of its own, which looks at the clock, and a GPU waits for it.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.settings.timeout = Some(limit);
        self
    }

    /// Leaves out every check of an index or a sub-range.
    ///
    /// # Safety
    ///
    /// No work-item may reach outside a view, in any run of this call.
    #[allow(unsafe_code)]
    pub unsafe fn without_bounds_checks(mut self) -> Self {
        self.settings.bounds_checks = false;
        self
    }

    /// A call whose arguments have been checked before.
    pub(crate) fn checked(
        kernel: &'a Kernel,
        arrays: impl Iterator<Item = (&'a Window, Access)>,
        scalars: &[Constant],
        settings: Settings,
    ) -> Call<'a> {
        let params = kernel.params().iter().filter(|param| matches!(param.ty, Type::Buffer(..)));
        let arrays = params.zip(arrays).map(|(param, (window, access))| {
            Use::new(window, &param.name, param.is_mutable(), access)
        });
        let (arrays, given) = (arrays.collect(), kernel.params().len());
        Call {
            kernel,
            arrays,
            scalars: scalars.into(),
            settings,
            blame: Blame::of(None),
            given,
            error: None,
        }
    }

    /// The first mistake in it.
    pub(crate) fn check(&self) -> Result<()> {
        self.mistake()?;
        self.kernel.params().get(self.given).map_or(Ok(()), |Param { name, .. }| {
            Err(Error::Argument(format!("`{:?}` has no argument for `{name}`", self.kernel)))
        })
    }

    /// The first mistake in what it has been given so far.
    pub(crate) fn mistake(&self) -> Result<()> {
        self.error.as_ref().map_or(Ok(()), |error| Err((**error).clone()))
    }

    pub(crate) fn launch<'l, 'm>(
        &'l self,
        buffers: &'l mut [Buffer<'m>],
        timed: bool,
    ) -> Launch<'l, 'm> {
        let Settings { range, group, timeout, .. } = self.settings;
        Launch { range, group, scalars: &self.scalars, buffers, timed, time_limit: timeout }
    }

    pub(crate) fn refuse(&mut self, error: Error) {
        self.error.get_or_insert_with(|| Box::new(error));
    }

    fn extents(&mut self, what: &str, given: &[usize]) -> Option<[u32; 3]> {
        if !(1..=3).contains(&given.len()) || given.iter().any(|&n| n as u64 > limits::LENGTH) {
            let limit = limits::LENGTH;
            self.refuse(Error::Argument(format!(
                "a {what} has 1 to 3 axes of at most {limit}, so it cannot be {given:?}"
            )));
            return None;
        }
        Some(std::array::from_fn(|axis| given.get(axis).map_or(1, |&n| n as u32)))
    }

    /// The next parameter, if its type `fits`. Otherwise `given` says what was offered.
    fn next(
        &mut self,
        fits: impl FnOnce(&Type) -> bool,
        given: impl FnOnce() -> String,
    ) -> Option<&'a Param> {
        let (kernel, position) = (self.kernel, self.given);
        self.given += 1;
        let message = match kernel.params().get(position) {
            Some(param) if fits(&param.ty) => return Some(param),
            Some(Param { name, ty, .. }) => {
                let (kernel, wanted, given) = (kernel.name(), spell(ty), given());
                format!("`{name}` of `{kernel}` takes `{wanted}`, and was given `{given}`")
            }
            None => format!("`{kernel:?}` was given too many arguments"),
        };
        self.refuse(Error::Argument(message));
        None
    }

    fn bind_array(&mut self, window: &'a Window, given: Mutability) {
        let (rank, element) = (window.shape().len() as u8, window.element());
        let fits = |ty: &Type| matches!(ty, Type::Buffer(wanted, axes, of) if *wanted <= given && *axes == rank && is_same(element, of));
        let spelled = || spell(&Type::Buffer(given, rank, element.clone().into()));
        if let Some(param) = self.next(fits, spelled) {
            let access = if param.writes { Access::Update } else { Access::Read };
            self.arrays.push(Use::new(window, &param.name, param.is_mutable(), access));
        }
    }
}

/// A parameter's type, with the fields of its structs.
fn spell(ty: &Type) -> String {
    match ty {
        Type::Buffer(mutability, 1, element) => format!("{mutability}Array<{}>", describe(element)),
        Type::Buffer(mutability, rank, element) => {
            format!("{mutability}Array{rank}<{}>", describe(element))
        }
        _ => describe(ty),
    }
}

/// What [`Call::arg`] takes.
///
/// | Parameter | Argument |
/// |---|---|
/// | an array | `&` or `&mut` of an [`Array`] or an [`AnyArray`] |
/// | a scalar, a vector or a struct | its [`Element`], or a `bool` |
/// | the same, with a type known only at run time | its scalars in order, as a [`Constant`] or a slice of them |
pub trait Argument<'a> {
    #[doc(hidden)]
    fn bind(self, call: &mut Call<'a>);
}

impl<T: Element> Argument<'_> for T {
    fn bind(self, call: &mut Call<'_>) {
        if call.next(|ty| is_same(&T::ty(), ty), || describe(&T::ty())).is_some() {
            for_each_scalar(&self, &mut |scalar| call.scalars.push(scalar));
        }
    }
}

impl Argument<'_> for bool {
    fn bind(self, call: &mut Call<'_>) {
        crate::Bool::from(self).bind(call);
    }
}

impl Argument<'_> for Constant {
    fn bind(self, call: &mut Call<'_>) {
        [self].as_slice().bind(call);
    }
}

impl Argument<'_> for &[Constant] {
    fn bind(self, call: &mut Call<'_>) {
        let given = || self.iter().map(|scalar| scalar.ty());
        let fits = |ty: &Type| ty.is_data() && ty.leaves().iter().map(|leaf| leaf.0).eq(given());
        let spelled = || given().map(|ty| ty.name()).collect::<Vec<_>>().join(", ");
        if call.next(fits, spelled).is_some() {
            call.scalars.extend_from_slice(self);
        }
    }
}

impl<'a> Argument<'a> for &'a AnyArray {
    fn bind(self, call: &mut Call<'a>) {
        call.bind_array(self.handle.window(), Mutability::ReadOnly);
    }
}

impl<'a> Argument<'a> for &'a mut AnyArray {
    fn bind(self, call: &mut Call<'a>) {
        call.bind_array(self.handle.window_mut(), Mutability::Mutable);
    }
}

impl<'a, T: Element, const N: usize> Argument<'a> for &'a Array<T, N> {
    fn bind(self, call: &mut Call<'a>) {
        (&self.any).bind(call);
    }
}

impl<'a, T: Element, const N: usize> Argument<'a> for &'a mut Array<T, N> {
    fn bind(self, call: &mut Call<'a>) {
        (&mut self.any).bind(call);
    }
}
