//! Keeps compiled kernels, and the choices made by timing them, in memory and on disk.
//!
//! A file is named by its key: a hash of the device, the compiler with its options, and the source. It holds a
//! checksum of the key and the contents, then the contents. It appears by an atomic rename, so writers need no lock, and
//! any trouble with the disk only costs a compilation.
#![allow(unsafe_code)]

use crate::{DeviceFunction, DeviceIdentity, Driver, Module};
use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use sumfact_core::{Result, lock};
use xxhash_rust::xxh3::Xxh3;

/// What was compiled from one source. It has its own lock, so that threads share a compilation and different sources
/// compile side by side.
#[derive(Default)]
struct CachedModule {
    module: Option<Arc<dyn Module>>,
    functions: HashMap<String, Arc<dyn DeviceFunction>>,
}

/// One device's compiled kernels and tuning choices, by the hash of their source.
pub(crate) struct Cache {
    directory: Option<PathBuf>,
    entries: Mutex<HashMap<u128, Arc<Mutex<CachedModule>>>>,
    choices: Mutex<HashMap<u128, usize>>,
}

impl Cache {
    pub fn new(directory: Option<PathBuf>) -> Self {
        Self { directory, entries: Mutex::default(), choices: Mutex::default() }
    }

    /// Returns a kernel of `source`, and calls `on_compile` if the compiler has to run.
    pub fn function(
        &self,
        driver: &dyn Driver,
        source: &str,
        name: &str,
        on_compile: impl FnOnce(),
    ) -> Result<Arc<dyn DeviceFunction>> {
        let key = key(driver, "binary", source);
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
                let _ = self.store(key, || module.binary());
                module
            }
        };
        entry.module = Some(module.clone());
        let function: Arc<dyn DeviceFunction> = module.function(name)?.into();
        entry.functions.insert(name.into(), function.clone());
        Ok(function)
    }

    /// Returns the number that `choose` gave for `source` on this device, and calls it only if none is known.
    pub fn choice(&self, driver: &dyn Driver, source: &str, choose: impl FnOnce() -> Result<usize>) -> Result<usize> {
        let key = key(driver, "choice", source);
        let known = lock(&self.choices).get(&key).copied();
        if let Some(choice) = known.or_else(|| self.read(key)?.try_into().ok().map(usize::from_le_bytes)) {
            return Ok(choice);
        }
        let choice = choose()?;
        lock(&self.choices).insert(key, choice);
        let _ = self.store(key, || Some(choice.to_le_bytes().into()));
        Ok(choice)
    }

    fn load(&self, driver: &dyn Driver, key: u128) -> Option<Arc<dyn Module>> {
        // SAFETY: the checksum shows that `store` wrote this binary for this device and compiler.
        unsafe { driver.load(&self.read(key)?) }.ok()
    }

    fn read(&self, key: u128) -> Option<Vec<u8>> {
        let file = fs::read(path(self.directory.as_ref()?, key)).ok()?;
        let (sum, contents) = file.split_first_chunk()?;
        (*sum == checksum(key, contents)).then(|| contents.to_vec())
    }

    fn store(&self, key: u128, contents: impl FnOnce() -> Option<Vec<u8>>) -> io::Result<()> {
        if let Some(directory) = &self.directory
            && let Some(contents) = contents()
        {
            fs::create_dir_all(directory)?;
            let mut file = tempfile::NamedTempFile::new_in(directory)?;
            file.write_all(&checksum(key, &contents))?;
            file.write_all(&contents)?;
            file.persist(path(directory, key))?;
        }
        Ok(())
    }
}

fn key(driver: &dyn Driver, kind: &str, source: &str) -> u128 {
    let DeviceIdentity { backend, name: device, compiler, .. } = driver.describe().0;
    hash([kind, backend, device, compiler, source].map(str::as_bytes))
}

fn path(directory: &Path, key: u128) -> PathBuf {
    directory.join(format!("{key:032x}.bin"))
}

fn checksum(key: u128, contents: &[u8]) -> [u8; 16] {
    hash([&key.to_le_bytes(), contents]).to_le_bytes()
}

fn hash<const N: usize>(parts: [&[u8]; N]) -> u128 {
    let mut hasher = Xxh3::new();
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.digest128()
}
