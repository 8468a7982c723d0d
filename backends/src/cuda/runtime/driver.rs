//! The part of CUDA's driver API that trilby uses, as `cuda.h` declares it.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use libloading::Library;

use crate::Error;

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
/// CUDA 12.0, as the driver numbers it.
const LEAST_VERSION: i32 = 12_000;

/// Any of the driver's objects. Any thread may use one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct Handle(pub(super) usize);

/// A `CUresult`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub(super) struct Status(u32);

impl Status {
    pub(super) const SUCCESS: Status = Status(0);
    pub(super) const OUT_OF_MEMORY: Status = Status(2);
    pub(super) const NOT_READY: Status = Status(600);
}

/// A `CUdevice_attribute`.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(super) enum Attribute {
    Multiprocessors = 16,
    HasWatchdog = 17,
    MajorCapability = 75,
    MinorCapability = 76,
    MostSharedBytes = 97,
    HasMemoryPools = 115,
}

pub(super) const STREAM_NON_BLOCKING: u32 = 1;
pub(super) const CAPTURE_RELAXED: u32 = 2;
pub(super) const EVENT_DISABLE_TIMING: u32 = 2;
pub(super) const HOST_ALLOCATION_MAPPED: u32 = 2;
pub(super) const POOL_RELEASE_THRESHOLD: u32 = 4;
pub(super) const POINTER_DEVICE_ORDINAL: u32 = 9;
pub(super) const FUNCTION_MOST_DYNAMIC_SHARED_BYTES: u32 = 8;
pub(super) const JIT_ERROR_LOG: u32 = 5;
pub(super) const JIT_ERROR_LOG_BYTES: u32 = 6;

/// `CUmemPoolProps`.
#[repr(C)]
pub(super) struct PoolProperties {
    allocation_type: u32,
    handle_types: u32,
    location_type: u32,
    device: i32,
    /// Zeros ask for the defaults.
    rest: [u64; 9],
}

impl PoolProperties {
    /// Those of plain memory on a device.
    pub(super) fn of(device: i32) -> PoolProperties {
        PoolProperties {
            allocation_type: 1,
            handle_types: 0,
            location_type: 1,
            device,
            rest: [0; 9],
        }
    }
}

/// `CUDA_KERNEL_NODE_PARAMS_v2`: all that one dispatch takes.
#[repr(C)]
pub(super) struct KernelNode {
    pub(super) function: Handle,
    pub(super) grid: [u32; 3],
    pub(super) block: [u32; 3],
    pub(super) shared_bytes: u32,
    /// The address of each parameter's value.
    pub(super) parameters: *const *const u64,
    /// Other ways to name the parameters, the function and the context.
    pub(super) unused: [Handle; 3],
}

/// A table of the functions of a library that is opened at run time.
macro_rules! functions {
    ($(#[$doc:meta])* $table:ident -> $status:ty; $($name:ident = $symbol:ident($($parameter:ty),*);)*) => {
        $(#[$doc])*
        pub(super) struct $table {
            $(pub(super) $name: unsafe extern "system" fn($($parameter),*) -> $status,)*
            _library: Library,
        }

        impl $table {
            /// # Safety
            ///
            /// `library` is the one whose header declares these.
            unsafe fn of(library: Library) -> Result<$table, libloading::Error> {
                // SAFETY: each has the type that the header gives it, and the library stays loaded.
                unsafe { Ok($table { $($name: *library.get(stringify!($symbol).as_bytes())?,)* _library: library }) }
            }
        }
    };
}
pub(super) use functions;

functions! {
    /// The driver's functions. Its library is never unloaded.
    Driver -> Status;

    init = cuInit(u32);
    version = cuDriverGetVersion(&mut i32);
    error_name = cuGetErrorName(Status, &mut *const c_char);
    error_text = cuGetErrorString(Status, &mut *const c_char);

    device_count = cuDeviceGetCount(&mut i32);
    device = cuDeviceGet(&mut i32, i32);
    device_name = cuDeviceGetName(*mut u8, i32, i32);
    device_attribute = cuDeviceGetAttribute(&mut i32, Attribute, i32);
    device_bytes = cuDeviceTotalMem_v2(&mut usize, i32);

    retain_context = cuDevicePrimaryCtxRetain(&mut Handle, i32);
    release_context = cuDevicePrimaryCtxRelease_v2(i32);
    push_context = cuCtxPushCurrent_v2(Handle);
    pop_context = cuCtxPopCurrent_v2(&mut Handle);
    wait_for_context = cuCtxSynchronize();

    create_stream = cuStreamCreate(&mut Handle, u32);
    destroy_stream = cuStreamDestroy_v2(Handle);
    wait_for_stream = cuStreamSynchronize(Handle);
    make_stream_wait = cuStreamWaitEvent(Handle, Handle, u32);

    create_event = cuEventCreate(&mut Handle, u32);
    destroy_event = cuEventDestroy_v2(Handle);
    record_event = cuEventRecord(Handle, Handle);
    query_event = cuEventQuery(Handle);
    wait_for_event = cuEventSynchronize(Handle);
    milliseconds_between = cuEventElapsedTime(&mut f32, Handle, Handle);

    create_pool = cuMemPoolCreate(&mut Handle, &PoolProperties);
    destroy_pool = cuMemPoolDestroy(Handle);
    set_pool_attribute = cuMemPoolSetAttribute(Handle, u32, &u64);
    allocate_in_pool = cuMemAllocFromPoolAsync(&mut u64, usize, Handle, Handle);
    free_in_pool = cuMemFreeAsync(u64, Handle);
    allocate = cuMemAlloc_v2(&mut u64, usize);
    free = cuMemFree_v2(u64);
    allocate_on_host = cuMemHostAlloc(&mut usize, usize, u32);
    free_on_host = cuMemFreeHost(usize);
    pin = cuMemHostRegister_v2(usize, usize, u32);
    unpin = cuMemHostUnregister(usize);
    pointer_attribute = cuPointerGetAttribute(&mut i32, u32, u64);

    upload = cuMemcpyHtoDAsync_v2(u64, usize, usize, Handle);
    download = cuMemcpyDtoHAsync_v2(usize, u64, usize, Handle);
    copy = cuMemcpyDtoDAsync_v2(u64, u64, usize, Handle);
    fill = cuMemsetD8Async(u64, u8, usize, Handle);

    load_module = cuModuleLoadDataEx(&mut Handle, *const u8, u32, *mut u32, *mut usize);
    unload_module = cuModuleUnload(Handle);
    function = cuModuleGetFunction(&mut Handle, Handle, *const c_char);
    set_function_attribute = cuFuncSetAttribute(Handle, u32, i32);
    launch = cuLaunchKernel(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *const *const u64, Handle);

    create_graph = cuGraphCreate(&mut Handle, u32);
    destroy_graph = cuGraphDestroy(Handle);
    add_kernel_node = cuGraphAddKernelNode_v2(&mut Handle, Handle, *const Handle, usize, &KernelNode);
    add_event_node = cuGraphAddEventRecordNode(&mut Handle, Handle, *const Handle, usize, Handle);
    add_empty_node = cuGraphAddEmptyNode(&mut Handle, Handle, *const Handle, usize);
    add_graph_node = cuGraphAddChildGraphNode(&mut Handle, Handle, *const Handle, usize, Handle);
    begin_capture = cuStreamBeginCapture_v2(Handle, u32);
    end_capture = cuStreamEndCapture(Handle, &mut Handle);
    instantiate_graph = cuGraphInstantiateWithFlags(&mut Handle, Handle, u64);
    destroy_instance = cuGraphExecDestroy(Handle);
    launch_graph = cuGraphLaunch(Handle, Handle);
}

impl Driver {
    /// The one driver of the process, once it has started; or else why there is none.
    pub(super) fn get() -> Result<&'static Driver, Error> {
        static DRIVER: OnceLock<Result<Driver, Error>> = OnceLock::new();
        static STARTED: OnceLock<Result<(), Error>> = OnceLock::new();
        // It may have threads of its own even if it fails to start, so it is kept in any case.
        let driver = DRIVER.get_or_init(Driver::load).as_ref().map_err(Error::clone)?;
        STARTED.get_or_init(|| driver.start()).clone().map(|()| driver)
    }

    fn load() -> Result<Driver, Error> {
        // SAFETY: only NVIDIA's driver has this name, and loading it has no conditions.
        let library = unsafe { Library::new(LIBRARY) }
            .map_err(|cause| Error::Unavailable(format!("there is no CUDA driver: {cause}")))?;
        // SAFETY: likewise.
        unsafe { Driver::of(library) }.map_err(|cause| too_old(&cause.to_string()))
    }

    fn start(&self) -> Result<(), Error> {
        // SAFETY: it takes no flags, and may be called at any time.
        let status = unsafe { (self.init)(0) };
        if status != Status::SUCCESS {
            let cause = self.describe(status);
            return Err(Error::Unavailable(format!("the CUDA driver does not start: {cause}")));
        }
        match self.version() {
            LEAST_VERSION.. => Ok(()),
            version => Err(too_old(&format!("it is for CUDA {}", spell_version(version)))),
        }
    }

    /// A thousand times its major version of CUDA, plus ten times the minor one.
    pub(super) fn version(&self) -> i32 {
        let mut version = 0;
        // SAFETY: it only writes the number, and cannot fail to.
        _ = unsafe { (self.version)(&mut version) };
        version
    }

    pub(super) fn describe(&self, status: Status) -> String {
        let [text, name] = [self.error_text, self.error_name].map(|look_up| {
            let mut text = std::ptr::null();
            // SAFETY: it gives a constant C string, or else null.
            unsafe {
                _ = look_up(status, &mut text);
                (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy())
            }
        });
        let unknown = || format!("error {}", status.0);
        text.zip(name).map_or_else(unknown, |(text, name)| format!("{text} ({name})"))
    }
}

pub(super) fn spell_version(version: i32) -> String {
    format!("{}.{}", version / 1000, version % 1000 / 10)
}

fn too_old(sign: &str) -> Error {
    let least = spell_version(LEAST_VERSION);
    Error::Unavailable(format!("the CUDA driver is older than CUDA {least}, so update it: {sign}"))
}
