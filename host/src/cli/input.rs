//! The `-f` and `--plugin` flags.

use crate::model::{limits, manifests};
use crate::plugins::{PluginSet, Spec, bundled, folder};
use crate::sandbox::Sandbox;
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The bundled plugins, and those in some files.
pub async fn load_plugin_set(paths: &[PathBuf]) -> Result<Arc<PluginSet>> {
    let sandbox = Sandbox::new()?;
    let mut registrations = bundled::load(&sandbox).await?;
    for path in paths {
        registrations.push(folder::load_file(&sandbox, path, Spec::default()).await?.0);
    }
    Ok(Arc::new(PluginSet::new(registrations)))
}

/// The manifests in files, in folders and, for `-`, on standard input. A folder's subfolders are not read.
pub fn read_manifests(paths: &[PathBuf]) -> Result<Vec<Value>> {
    let (mut objects, mut total) = (Vec::new(), 0);
    for path in paths {
        for file in files(path).with_context(|| path.display().to_string())? {
            let is_stdin = file == Path::new("-");
            let mut read = || {
                let bytes = if is_stdin {
                    manifests::read(std::io::stdin())?
                } else {
                    manifests::read(fs::File::open(&file)?)?
                };
                total += bytes.len();
                ensure!(
                    total <= limits::MANIFEST_BYTES,
                    "the files together are over the limit of {} MiB",
                    limits::MANIFEST_BYTES / limits::MIB
                );
                manifests::parse(&bytes)
            };
            objects.extend(
                read().with_context(|| if is_stdin { "standard input".into() } else { file.display().to_string() })?,
            );
        }
    }
    Ok(objects)
}

/// The YAML and JSON files in a folder, or else the path itself.
pub fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| {
        let is_manifest = file
            .extension()
            .is_some_and(|found| ["yaml", "yml", "json"].iter().any(|known| found.eq_ignore_ascii_case(known)));
        is_manifest && !file.is_dir() && !file.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".")
    });
    files.sort();
    Ok(files)
}
