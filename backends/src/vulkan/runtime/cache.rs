//! Keeps the driver's compiled pipelines on disk, one to a file, and likewise the winners of tuning.
//!
//! A file is a checksum and then the driver's data. Drivers trust that data, so the checksum also
//! covers the driver's identity and the shader. The cache only saves time, so no failure of it is
//! an error.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;
use std::{fs, io};

use ash::vk;

/// The most that the folder holds after it is pruned.
const MAX_BYTES: u64 = 64 << 20;
/// What a file counts for at least, which bounds their number too.
const MIN_FILE_BYTES: u64 = 16 << 10;
/// What a device may add before it prunes again.
const PRUNE_BYTES: u64 = MAX_BYTES / 16;
const SUFFIX: &str = ".pipeline";

pub(super) struct Cache {
    folder: PathBuf,
    driver: u64,
    /// Bytes added since the last pruning.
    added: AtomicU64,
}

/// The place of one file.
pub(super) struct Entry<'c> {
    cache: &'c Cache,
    key: u64,
    path: PathBuf,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Cache {
    pub(super) fn new(folder: &Path, device: &vk::PhysicalDeviceProperties) -> Cache {
        let identity =
            (device.vendor_id, device.device_id, device.driver_version, device.pipeline_cache_uuid);
        // The first file that is added prunes, as most processes add few.
        Cache { folder: folder.join("vulkan"), driver: hash(identity), added: PRUNE_BYTES.into() }
    }

    pub(super) fn entry(&self, subject: impl Hash) -> Entry<'_> {
        let key = hash((self.driver, subject));
        Entry { cache: self, key, path: self.folder.join(format!("{key:016x}{SUFFIX}")) }
    }

    /// Removes the files that were used longest ago.
    fn prune(&self) -> io::Result<()> {
        let describe = |entry: fs::DirEntry| {
            let ours = entry.file_name().to_str()?.ends_with(SUFFIX);
            let metadata = entry.metadata().ok().filter(|_| ours)?;
            Some((metadata.modified().ok()?, metadata.len(), entry.path()))
        };
        let mut files: Vec<_> =
            fs::read_dir(&self.folder)?.flatten().filter_map(describe).collect();
        files.sort_unstable();
        let mut kept = 0u64;
        for (_, bytes, path) in files.into_iter().rev() {
            kept = kept.saturating_add(bytes.max(MIN_FILE_BYTES));
            if kept > MAX_BYTES {
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

impl Entry<'_> {
    pub(super) fn load(&self) -> Option<Vec<u8>> {
        let file = fs::File::options().read(true).write(true).open(&self.path).ok()?;
        let mut bytes = Vec::new();
        io::copy(&mut io::Read::take(&file, MAX_BYTES), &mut bytes).ok()?;
        let (checksum, data) = bytes.split_first_chunk()?;
        _ = file.set_modified(SystemTime::now());
        (*checksum == self.checksum(data)).then(|| data.to_vec())
    }

    pub(super) fn store(&self, data: &[u8]) -> io::Result<()> {
        let cache = self.cache;
        fs::create_dir_all(&cache.folder)?;
        // With the suffix, one that a crash leaves behind is pruned in its turn.
        let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&cache.folder)?;
        file.write_all(&self.checksum(data))?;
        file.write_all(data)?;
        file.persist(&self.path)?;
        let bytes = MIN_FILE_BYTES.max(data.len() as u64);
        if cache.added.fetch_add(bytes, Ordering::Relaxed) + bytes > PRUNE_BYTES {
            cache.added.store(0, Ordering::Relaxed);
            cache.prune()?;
        }
        Ok(())
    }

    fn checksum(&self, data: &[u8]) -> [u8; 8] {
        hash((self.key, data)).to_le_bytes()
    }
}
