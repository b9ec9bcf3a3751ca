//! Keeps compiled kernels in memory and on disk.
//!
//! A file is named by its key: a hash of the device, the compiler with its options, and the source. It holds a
//! checksum of the key and the binary, then the binary. It appears by an atomic rename, so writers need no lock, and
//! any trouble with the disk only costs a compilation.
#![allow(unsafe_code)]

use crate::{Driver, Function, Identity, Module, queue::lock};
use std::{
    collections::HashMap,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};
use sumfact_core::Result;
use xxhash_rust::xxh3::Xxh3;

/// One source. It has its own lock, so that threads share a compilation and different sources compile side by side.
#[derive(Default)]
struct Entry {
    module: Option<Arc<dyn Module>>,
    functions: HashMap<String, Arc<dyn Function>>,
}

pub(crate) struct Cache {
    directory: Option<PathBuf>,
    entries: Mutex<HashMap<u128, Arc<Mutex<Entry>>>>,
}

impl Cache {
    pub fn new(directory: Option<PathBuf>) -> Self {
        Self { directory, entries: Mutex::default() }
    }

    /// Returns a kernel of `source`, and calls `on_compile` if the compiler has to run.
    pub fn function(
        &self,
        driver: &dyn Driver,
        source: &str,
        name: &str,
        on_compile: impl FnOnce(),
    ) -> Result<Arc<dyn Function>> {
        let Identity { backend, name: device, compiler, .. } = driver.identity();
        let key = hash([backend, device.as_str(), compiler, source].map(str::as_bytes));
        let entry = lock(&self.entries).entry(key).or_default().clone();
        let mut entry = lock(&entry);
        if let Some(function) = entry.functions.get(name) {
            return Ok(function.clone());
        }
        let module = match entry.module.clone().or_else(|| self.load(driver, key)) {
            Some(module) => module,
            None => {
                on_compile();
                let module = driver.compile(source)?;
                if let Some(directory) = &self.directory {
                    let _ = store(directory, key, &*module);
                }
                module
            }
        };
        entry.module = Some(module.clone());
        let function: Arc<dyn Function> = module.function(name)?.into();
        entry.functions.insert(name.into(), function.clone());
        Ok(function)
    }

    fn load(&self, driver: &dyn Driver, key: u128) -> Option<Arc<dyn Module>> {
        let file = fs::read(path(self.directory.as_ref()?, key)).ok()?;
        let (_, binary) = file.split_first_chunk().filter(|(sum, binary)| **sum == checksum(key, binary))?;
        // SAFETY: the checksum shows that `store` wrote this binary for this device and compiler.
        unsafe { driver.load(binary) }.ok()
    }
}

fn store(directory: &Path, key: u128, module: &dyn Module) -> io::Result<()> {
    if let Some(binary) = module.binary() {
        fs::create_dir_all(directory)?;
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        file.write_all(&checksum(key, &binary))?;
        file.write_all(&binary)?;
        file.persist(path(directory, key))?;
    }
    Ok(())
}

fn path(directory: &Path, key: u128) -> PathBuf {
    directory.join(format!("{key:032x}.bin"))
}

fn checksum(key: u128, binary: &[u8]) -> [u8; 16] {
    hash([&key.to_le_bytes(), binary]).to_le_bytes()
}

fn hash<const N: usize>(parts: [&[u8]; N]) -> u128 {
    let mut hasher = Xxh3::new();
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.digest128()
}
