//! Which of a device's memory arrays may take, and whether it can take the host's own.

use ash::vk;

use super::instance::Adapter;

/// How an array that is pinned becomes a buffer.
pub(super) const HOST_ALLOCATION: vk::ExternalMemoryHandleTypeFlags =
    vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT;

pub(super) const COPIES: vk::BufferUsageFlags = vk::BufferUsageFlags::from_raw(
    vk::BufferUsageFlags::TRANSFER_SRC.as_raw() | vk::BufferUsageFlags::TRANSFER_DST.as_raw(),
);

/// The types of memory for arrays, as one bit each: first those that are local to the device, then
/// those to use when that is full.
///
/// Only an integrated GPU has the second kind. Its local heap may be a few hundred megabytes that
/// the firmware set aside, and the rest of the same chips is as quick. A discrete GPU would reach
/// the host's memory over the bus, and an error is better than that.
pub(super) fn types_for_arrays(
    memory: &vk::PhysicalDeviceMemoryProperties,
    is_integrated: bool,
) -> [u32; 2] {
    use vk::MemoryPropertyFlags as Flags;
    let with = |flags: Flags| -> u32 {
        let types = (0..).zip(memory.memory_types_as_slice());
        types.filter(|(_, ty)| ty.property_flags.contains(flags)).map(|(at, _)| 1 << at).sum()
    };
    let local = with(Flags::DEVICE_LOCAL);
    let host = with(Flags::HOST_VISIBLE | Flags::HOST_COHERENT) & !local;
    [local, if is_integrated { host } else { 0 }]
}

/// The bytes of the largest heap that an array may take. The allocator uses the first type of a kind.
pub(super) fn largest_for_arrays(
    memory: &vk::PhysicalDeviceMemoryProperties,
    is_integrated: bool,
) -> u64 {
    let kinds = types_for_arrays(memory, is_integrated).into_iter().filter(|&types| types != 0);
    let firsts = kinds.map(|types| memory.memory_types[types.trailing_zeros() as usize]);
    firsts.map(|ty| memory.memory_heaps[ty.heap_index as usize].size).max().unwrap_or(0)
}

/// Whether a buffer for copies can be made of the host's own memory. The device has the extension.
pub(super) fn imports(adapter: &Adapter) -> bool {
    let wanted =
        vk::PhysicalDeviceExternalBufferInfo::default().usage(COPIES).handle_type(HOST_ALLOCATION);
    let mut found = vk::ExternalBufferProperties::default();
    // SAFETY: the handle is from this instance, and the device has Vulkan 1.2.
    unsafe {
        let Adapter { instance, handle, .. } = adapter;
        instance.get_physical_device_external_buffer_properties(*handle, &wanted, &mut found);
    }
    can_import(found.external_memory_properties)
}

/// We bind imported memory as any other, so it must not need an allocation of a special kind.
fn can_import(properties: vk::ExternalMemoryProperties) -> bool {
    use vk::ExternalMemoryFeatureFlags as Flags;
    let features = properties.external_memory_features;
    features.contains(Flags::IMPORTABLE) && !features.contains(Flags::DEDICATED_ONLY)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_integrated_gpu_keeps_arrays_in_the_hosts_heap() {
        use vk::MemoryPropertyFlags as Flags;
        let heaps = [256 << 20, 32 << 30].map(|size| vk::MemoryHeap::default().size(size));
        let visible = Flags::HOST_VISIBLE | Flags::HOST_COHERENT;
        let types = [(1, Flags::empty()), (0, Flags::DEVICE_LOCAL), (1, visible)]
            .map(|(heap_index, property_flags)| vk::MemoryType { property_flags, heap_index });
        let memory =
            vk::PhysicalDeviceMemoryProperties::default().memory_heaps(&heaps).memory_types(&types);
        assert_eq!(types_for_arrays(&memory, false), [0b010, 0]);
        assert_eq!(largest_for_arrays(&memory, false), 256 << 20);
        assert_eq!(types_for_arrays(&memory, true), [0b010, 0b100]);
        assert_eq!(largest_for_arrays(&memory, true), 32 << 30);
    }

    #[test]
    fn memory_is_imported_only_where_the_driver_says_that_it_can_be() {
        use vk::ExternalMemoryFeatureFlags as Flags;
        let with = |flags| {
            can_import(vk::ExternalMemoryProperties::default().external_memory_features(flags))
        };
        assert!(with(Flags::IMPORTABLE));
        assert!(!with(Flags::EXPORTABLE) && !with(Flags::IMPORTABLE | Flags::DEDICATED_ONLY));
    }
}
