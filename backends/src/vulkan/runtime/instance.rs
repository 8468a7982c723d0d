//! The loader, and the one instance that all devices of the process share.

use std::ffi::{CStr, c_void};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use ash::{ext, khr, vk};

use crate::Error;

const VALIDATION_LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";

/// The first complaint of the validation layer.
static COMPLAINT: OnceLock<String> = OnceLock::new();

/// It is never destroyed: an instance is slow to make, and some drivers cannot be unloaded.
static INSTANCE: LazyLock<Result<(ash::Entry, ash::Instance), Error>> = LazyLock::new(create);

pub(super) fn instance() -> Result<&'static ash::Instance, Error> {
    INSTANCE.as_ref().map(|(_, instance)| instance).map_err(Error::clone)
}

/// The loader, which finds the functions of extensions.
pub(super) fn entry() -> Option<&'static ash::Entry> {
    INSTANCE.as_ref().ok().map(|(entry, _)| entry)
}

/// Fails from the validation layer's first message on.
pub(super) fn validated() -> Result<(), Error> {
    COMPLAINT.get().map_or(Ok(()), |text| Err(Error::Driver(format!("Vulkan validation: {text}"))))
}

/// Whether work runs under the validation layer.
pub(super) fn is_validating() -> bool {
    std::env::var_os("TRILBY_VULKAN_VALIDATE")
        .is_some_and(|value| !value.is_empty() && value != "0")
}

/// Where to look for a loader that the system's search does not find. macOS looks in none of the
/// folders of the Vulkan SDK, Homebrew and MacPorts. MoltenVK alone can stand for a loader.
fn other_loaders(system: &str, sdk: Option<&Path>) -> Vec<PathBuf> {
    if system != "macos" {
        return Vec::new();
    }
    let prefixes =
        sdk.into_iter().chain(["/usr/local", "/opt/homebrew", "/opt/local"].map(Path::new));
    let in_each = |name| prefixes.clone().map(move |prefix| prefix.join("lib").join(name));
    in_each("libvulkan.1.dylib").chain(in_each("libMoltenVK.dylib")).collect()
}

fn load() -> Result<ash::Entry, Error> {
    let sdk = std::env::var_os("VULKAN_SDK").map(PathBuf::from).filter(|sdk| sdk.is_absolute());
    let others = other_loaders(std::env::consts::OS, sdk.as_deref());
    // SAFETY: each of these is an installed Vulkan loader, whose start-up code is sound. The entry
    // is kept for as long as anything made from it.
    let loaded = unsafe {
        ash::Entry::load().or_else(|error| {
            others.iter().find_map(|path| ash::Entry::load_from(path).ok()).ok_or(error)
        })
    };
    loaded.map_err(|error| Error::Unavailable(format!("no Vulkan loader is installed: {error}")))
}

fn create() -> Result<(ash::Entry, ash::Instance), Error> {
    let (entry, validates) = (load()?, is_validating());
    let application =
        vk::ApplicationInfo::default().engine_name(c"trilby").api_version(vk::API_VERSION_1_2);
    let mut info = vk::InstanceCreateInfo::default().application_info(&application);
    let mut extensions = Vec::new();
    // SAFETY: the call has no requirements.
    let offered = unsafe { entry.enumerate_instance_extension_properties(None) };
    if lists(&offered.unwrap_or_default(), khr::portability_enumeration::NAME) {
        extensions.push(khr::portability_enumeration::NAME.as_ptr());
        info = info.flags(vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR);
    }
    let layers = [VALIDATION_LAYER.as_ptr()];
    let settings = [
        setting(c"validate_sync", &vk::TRUE),
        setting(c"syncval_shader_accesses_heuristic", &vk::TRUE),
        setting(c"check_shaders_caching", &vk::FALSE),
    ];
    let mut settings = vk::LayerSettingsCreateInfoEXT::default().settings(&settings);
    if validates {
        extensions.extend([ext::debug_utils::NAME, ext::layer_settings::NAME].map(CStr::as_ptr));
        info = info.enabled_layer_names(&layers).push_next(&mut settings);
    }
    // SAFETY: `info` points only at locals that outlive the call, and at static strings.
    let instance =
        unsafe { entry.create_instance(&info.enabled_extension_names(&extensions), None) }
            .map_err(unavailable)?;
    if validates {
        listen(&entry, &instance)?;
    }
    Ok((entry, instance))
}

fn lists(extensions: &[vk::ExtensionProperties], name: &CStr) -> bool {
    extensions.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name))
}

pub(super) fn unavailable(result: vk::Result) -> Error {
    Error::Unavailable(match result {
        vk::Result::ERROR_LAYER_NOT_PRESENT => {
            "TRILBY_VULKAN_VALIDATE is set, but the Vulkan validation layer is not installed".into()
        }
        _ => format!("no working Vulkan driver is installed ({result:?})"),
    })
}

fn setting(name: &'static CStr, value: &'static vk::Bool32) -> vk::LayerSettingEXT<'static> {
    let setting = vk::LayerSettingEXT::default().layer_name(VALIDATION_LAYER).setting_name(name);
    let (ty, p_values) = (vk::LayerSettingTypeEXT::BOOL32, std::ptr::from_ref(value).cast());
    vk::LayerSettingEXT { ty, value_count: 1, p_values, ..setting }
}

fn listen(entry: &ash::Entry, instance: &ash::Instance) -> Result<(), Error> {
    use vk::{
        DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Kind,
    };
    let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
        .message_severity(Severity::WARNING | Severity::ERROR)
        .message_type(Kind::VALIDATION | Kind::PERFORMANCE)
        .pfn_user_callback(Some(complain));
    let utilities = ext::debug_utils::Instance::new(entry, instance);
    // SAFETY: the instance has the extension, and the callback is a plain function.
    unsafe { utilities.create_debug_utils_messenger(&info, None) }.map(drop).map_err(unavailable)
}

unsafe extern "system" fn complain(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    _: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: Vulkan passes valid data, whose message is null or a C string, for this call.
    let text = unsafe { (*data).message_as_c_str() }.unwrap_or_default().to_string_lossy();
    eprintln!("Vulkan validation: {text}");
    COMPLAINT.get_or_init(|| text.into_owned());
    vk::FALSE
}

/// A physical device, as far as is needed to ask it more.
pub(super) struct Adapter {
    pub(super) instance: &'static ash::Instance,
    pub(super) handle: vk::PhysicalDevice,
    pub(super) extensions: Vec<vk::ExtensionProperties>,
}

impl Adapter {
    pub(super) fn has(&self, extension: &CStr) -> bool {
        lists(&self.extensions, extension)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn macos_finds_the_loaders_of_the_sdk_and_of_homebrew() {
        let found = other_loaders("macos", Some(Path::new("/sdk")));
        let position = |path: &str| found.iter().position(|other| other == Path::new(path));
        assert_eq!(position("/sdk/lib/libvulkan.1.dylib"), Some(0));
        let loader = position("/opt/homebrew/lib/libvulkan.1.dylib").unwrap();
        assert!(loader < position("/usr/local/lib/libMoltenVK.dylib").unwrap());
        assert!(other_loaders("linux", Some(Path::new("/sdk"))).is_empty());
    }
}
