//! A kernel with its arguments.

mod loans;

use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;
use trilby_backends::{Buffer, Executable, Launch};
use trilby_ir::{Constant, Mutability, Type, limits};

use self::loans::Loan;
use crate::blame::Blame;
use crate::element::{describe, for_each_scalar, is_same};
use crate::storage::{Access, Borrowed, Use, Window};
use crate::{AnyArray, AsArray, AsArrayMut, Axes, Element, Error, Kernel, Param, Result};

/// A kernel with its arguments, for [`Accelerator::launch`](crate::Accelerator::launch) or
/// [`TaskGraph::task`](crate::TaskGraph::task).
///
/// Arguments are checked as they are given. The first mistake is the error of the launch.
#[must_use = "a call does nothing until it is launched"]
pub struct Call<'a> {
    pub(crate) kernel: &'a Kernel,
    /// What runs in place of the kernel's code, as in a [`Launch`](crate::task::Launch).
    pub(crate) substitute: Option<&'a Arc<Executable>>,
    pub(crate) arrays: SmallVec<[Use<'a>; 4]>,
    /// The arguments that are the user's own memory. Only a launch puts them among the `arrays`.
    loans: Vec<Loan<'a>>,
    /// The shapes of the arguments that are [`Absent`](crate::partition::Absent).
    absent: Vec<Vec<u32>>,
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
    pub(crate) whole_groups: bool,
    pub(crate) bounds_checks: bool,
    pub(crate) timeout: Option<Duration>,
}

impl Settings {
    pub(crate) fn with_range(range: Option<[u32; 3]>) -> Settings {
        Settings { range, group: None, whole_groups: false, bounds_checks: true, timeout: None }
    }
}

impl Kernel {
    /// Starts a call. Give it each argument in order, with [`Call::arg`].
    pub fn call(&self) -> Call<'_> {
        let settings = Settings::with_range(None);
        let (arrays, scalars) = Default::default();
        Call {
            kernel: self,
            substitute: None,
            arrays,
            loans: Vec::new(),
            absent: Vec::new(),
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

    /// [`arg`](Call::arg), as a launcher calls it.
    #[doc(hidden)]
    pub fn array<T: Element, const N: usize>(
        mut self,
        array: &'a (impl AsArray<T, N> + ?Sized),
    ) -> Self {
        array.bind(&mut self);
        self
    }

    #[doc(hidden)]
    pub fn array_mut<T: Element, const N: usize>(
        mut self,
        array: &'a mut (impl AsArrayMut<T, N> + ?Sized),
    ) -> Self {
        array.bind_mut(&mut self);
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

    /// Rounds the range up to a multiple of the group, on each axis.
    ///
    /// The added work-items run like the others, and `kc.max_x` counts them. So the kernel tests its
    /// position against a length, and all of a group can still reach a barrier.
    pub fn whole_groups(mut self) -> Self {
        self.settings.whole_groups = true;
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
        Call { arrays, scalars: scalars.into(), settings, given, ..kernel.call() }
    }

    /// The first mistake in it, as a call whose `arrays` are all that it takes, and may be kept.
    pub(crate) fn check(&self) -> Result<()> {
        self.check_arguments()?;
        self.loans.first().map_or(Ok(()), |Loan { param, .. }| {
            Err(Error::Argument(format!(
                "`{}` is borrowed memory, which a task graph cannot keep; copy it to an `Array`",
                param.name
            )))
        })
    }

    fn check_arguments(&self) -> Result<()> {
        self.check_complete()?;
        match self.absent.is_empty() {
            true => Ok(()),
            false => {
                Err(Error::Argument("a call with absent arrays can only be partitioned".into()))
            }
        }
    }

    /// The shape of each array of a complete call that has only those.
    pub(crate) fn absent_shapes(&self) -> Result<Vec<Vec<u32>>> {
        self.check_complete()?;
        match self.array_count() {
            0 => Ok(self.absent.clone()),
            _ => Err(Error::Argument("a call that is partitioned has only absent arrays".into())),
        }
    }

    fn check_complete(&self) -> Result<()> {
        self.mistake()?;
        self.next_param().map_or(Ok(()), |Param { name, .. }| {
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
        let Settings { range, group, whole_groups, timeout: time_limit, .. } = self.settings;
        Launch { range, group, whole_groups, scalars: &self.scalars, buffers, timed, time_limit }
    }

    /// The parameter that the next argument is for.
    pub(crate) fn next_param(&self) -> Option<&'a Param> {
        self.kernel.params().get(self.given)
    }

    /// Has the next argument be for `param`, which is one of its kernel's.
    pub(crate) fn skip_to(mut self, param: &Param) -> Self {
        self.given = self.kernel.params().iter().take_while(|it| it.name != param.name).count();
        self
    }

    /// How many arrays it has been given, borrowed ones included.
    pub(crate) fn array_count(&self) -> usize {
        self.arrays.len() + self.loans.len()
    }

    /// The name, the shape and the access of the one at this `position` among those.
    pub(crate) fn array_mut_at(
        &mut self,
        position: usize,
    ) -> Option<(&str, &[usize], &mut Access)> {
        let before = self.loans.partition_point(|loan| loan.position < position);
        match self.loans.get_mut(before).filter(|loan| loan.position == position) {
            Some(Loan { param, memory, access, .. }) => Some((&param.name, memory.shape(), access)),
            None => {
                let Use { name, window, access, .. } = self.arrays.get_mut(position - before)?;
                Some((name, window.shape(), access))
            }
        }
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

    /// The next parameter, if it takes such an array.
    fn next_array(&mut self, given: Mutability, rank: usize, element: &Type) -> Option<&'a Param> {
        let rank = rank as u8;
        let fits = |ty: &Type| matches!(ty, Type::Buffer(wanted, axes, of) if *wanted <= given && *axes == rank && is_same(element, of));
        self.next(fits, || spell(&Type::Buffer(given, rank, element.clone().into())))
    }

    fn bind_array(&mut self, window: &'a Window, given: Mutability) {
        if let Some(param) = self.next_array(given, window.shape().len(), window.element()) {
            self.arrays.push(Use::new(window, &param.name, param.is_mutable(), access_of(param)));
        }
    }

    pub(crate) fn bind_absent(&mut self, shape: &[usize]) {
        let fits =
            |ty: &Type| matches!(ty, Type::Buffer(_, rank, _) if usize::from(*rank) == shape.len());
        let Some(Param { name, .. }) = self.next(fits, || format!("Absent({shape:?})")) else {
            return;
        };
        if shape.iter().any(|&length| length as u64 > limits::LENGTH) {
            let limit = limits::LENGTH;
            return self.refuse(Error::Limit(format!(
                "`{name}` has a shape of {shape:?}, past the limit of {limit} on one axis"
            )));
        }
        self.absent.push(shape.iter().map(|&length| length as u32).collect());
    }

    pub(crate) fn bind_borrowed(&mut self, memory: Result<Borrowed<'a>>) {
        let memory = match memory {
            Ok(memory) => memory,
            Err(error) => return self.refuse(error),
        };
        let (rank, position) = (memory.shape().len(), self.array_count());
        if let Some(param) = self.next_array(memory.mutability(), rank, memory.element()) {
            self.loans.push(Loan { position, param, memory, access: access_of(param) });
        }
    }
}

fn access_of(param: &Param) -> Access {
    if param.writes { Access::Update } else { Access::Read }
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
/// | an array | `&` or `&mut` of an [`AnyArray`], an [`Array`](crate::Array), a slice, a `Vec`, a [`Shaped`](crate::Shaped), or an array or view of `ndarray`; or a [`RawArray`](crate::RawArray) |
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
