//! Plugins from a folder: `NAME.wasm`, `NAME.yaml`, or both.
//!
//! The folder is polled, which also works where files arrive by a swapped symlink, as in a mounted ConfigMap.

use super::bundled;
use anyhow::{Context, Result, ensure};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use tracing::{error, info, warn};
use trimtab_core::model::{limits, manifests, printable, sha256};
use trimtab_core::plugins::{Origin, PluginRegistry, PossibleGuard, Registration, Spec};
use trimtab_sandbox::{RetiredInterface, Sandbox, cache_dir};

const POLL: Duration = Duration::from_millis(250);

/// The files of one name, each with what changes when it is written.
type Files = BTreeMap<PathBuf, Stamp>;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    inode: u64,
    size: u64,
    modified: jiff::Timestamp,
    changed: (i64, i64),
}

pub struct Folder {
    dir: PathBuf,
    /// A copy of each plugin's last files that loaded, so that a broken file does no harm after a restart either.
    last_good: PathBuf,
    sandbox: Arc<Sandbox>,
    tried: BTreeMap<String, Files>,
    registrations: BTreeMap<String, Registration>,
    /// The plugins of which no version has loaded.
    broken: BTreeMap<String, PossibleGuard>,
}

impl Folder {
    pub async fn open(dir: &Path, sandbox: Arc<Sandbox>, bundled: &[Registration]) -> Result<Self> {
        let tried = scan(dir).with_context(|| format!("cannot read the plugin folder {}", dir.display()))?;
        let key = sha256(std::path::absolute(dir)?.as_os_str().as_encoded_bytes());
        let last_good = cache_dir("last-good")?.join(&key[..32]);
        let mut folder = Self {
            dir: dir.into(),
            last_good,
            sandbox,
            tried: tried.clone(),
            registrations: BTreeMap::new(),
            broken: BTreeMap::new(),
        };
        let mut copies = scan(&folder.last_good).unwrap_or_default();
        for (name, files) in &tried {
            let copy = copies.remove(name);
            let loaded = load(&folder.sandbox, name, files).await;
            let is_retired = loaded.as_ref().is_err_and(|error| error.is::<RetiredInterface>());
            let Err(why) = folder.accept(name, loaded) else { continue };
            if let Some(copy) = copy
                && let Ok((registration, _)) = load(&folder.sandbox, name, &copy).await
            {
                warn!(plugin = name, "running the last version that loaded");
                folder.registrations.insert(name.clone(), registration);
            } else if let Some(standard) = bundled.iter().find(|registration| registration.name == *name) {
                // Falling back to the bundled plugin would apply a policy that the operator meant to replace.
                folder.registrations.insert(
                    name.clone(),
                    Registration { origin: Origin::Configured, plugin: Err(why), ..standard.clone() },
                );
            } else if is_retired {
                // It ran until this upgrade. Its kinds cannot be known, so they would go to the standard policies.
                anyhow::bail!("plugin {name} in {}: {why}", dir.display());
            }
        }
        copies.keys().for_each(|name| folder.forget_copy(name));
        Ok(folder)
    }

    /// Gives the registry the plugins as they are now.
    pub fn publish(&self, registry: &PluginRegistry) {
        // A bundled plugin's name says which kinds it has, and an earlier version's registration does too.
        let unknown = self.broken.iter().filter(|(name, _)| !self.registrations.contains_key(*name));
        registry
            .set_folder(self.registrations.values().cloned().collect(), unknown.map(|(_, it)| it.clone()).collect());
    }

    /// Reports every change, for ever. A plugin that is slow to compile does not hold up the others.
    pub async fn watch(mut self, registry: Arc<PluginRegistry>) {
        let mut poll = tokio::time::interval(POLL);
        poll.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let mut loading = FuturesUnordered::new();
        let mut previous = self.tried.clone();
        loop {
            tokio::select! {
                _ = poll.tick() => {
                    // A folder that cannot be read is not an empty one.
                    let Ok(current) = scan(&self.dir) else { continue };
                    // Files count once they have stood still for a poll, so that a save in two steps is one change.
                    let is_still = |name: &String| current.get(name) == previous.get(name);
                    let gone: Vec<_> = self.tried.keys().filter(|name| is_still(name) && !current.contains_key(*name)).cloned().collect();
                    if gone.iter().filter(|name| self.unload(name)).count() > 0 {
                        self.publish(&registry);
                    }
                    for (name, files) in current.iter().filter(|(name, _)| is_still(name)) {
                        if self.tried.insert(name.clone(), files.clone()).as_ref() != Some(files) {
                            let (sandbox, name, files) = (self.sandbox.clone(), name.clone(), files.clone());
                            loading.push(async move { (load(&sandbox, &name, &files).await, name, files) });
                        }
                    }
                    previous = current;
                }
                Some((loaded, name, files)) = loading.next() => {
                    if self.tried.get(&name) == Some(&files) && (self.accept(&name, loaded).is_ok() || !self.registrations.contains_key(&name)) {
                        self.publish(&registry);
                    }
                }
            }
        }
    }

    fn accept(&mut self, name: &str, loaded: Result<(Registration, Contents)>) -> Result<(), String> {
        let (mut registration, contents) = loaded.map_err(|error| {
            let why = printable(&format!("{error:#}"), limits::MESSAGE_BYTES);
            error!(plugin = %printable(name, 100), error = %why, "plugin refused");
            self.broken.insert(name.into(), PossibleGuard::broken(name, &Spec::default(), &why));
            why
        })?;
        registration.since = self.registrations.get(name).map_or(registration.since, |earlier| earlier.since);
        info!(
            plugin = name,
            digest = registration.plugin.as_ref().map_or("", |plugin| &plugin.digest),
            "plugin loaded"
        );
        self.registrations.insert(name.into(), registration);
        self.forget_copy(name);
        let copy = |(extension, bytes): (&str, &Option<Vec<u8>>)| {
            fs::create_dir_all(&self.last_good)?;
            bytes.iter().try_for_each(|bytes| fs::write(self.last_good.join(format!("{name}.{extension}")), bytes))
        };
        if let Err(error) = [("yaml", &contents.yaml), ("wasm", &contents.wasm)].into_iter().try_for_each(copy) {
            warn!(plugin = name, %error, "cannot keep a copy of the plugin");
        }
        Ok(())
    }

    fn unload(&mut self, name: &str) -> bool {
        self.tried.remove(name);
        self.forget_copy(name);
        let was_broken = self.broken.remove(name).is_some();
        self.registrations.remove(name).inspect(|_| info!(plugin = name, "plugin unloaded")).is_some() || was_broken
    }

    fn forget_copy(&self, name: &str) {
        for extension in ["wasm", "yaml"] {
            fs::remove_file(self.last_good.join(format!("{name}.{extension}"))).ok();
        }
    }
}

/// Loads one plugin as the folder would, from its `.wasm` or `.yaml` file and the other one beside it. Without a
/// `.yaml` file it takes the config, scope and limits of `settings`. Also returns its component.
pub async fn load_file(sandbox: &Sandbox, path: &Path, settings: Spec) -> Result<(Registration, Vec<u8>)> {
    let load = async {
        let files = files_of(path)?;
        let settings = Spec { source: None, grants: None, candidate: None, ..settings };
        let name = stated_name(path).or_else(|| name_of(path)).context("it has no name")?;
        let (registration, contents) = load_over(sandbox, &name, &files, settings).await?;
        anyhow::Ok((registration, contents.component))
    };
    load.await.with_context(|| format!("plugin {}", path.display()))
}

/// Returns the name in a Plugin's manifest, which a cluster would run it under.
fn stated_name(path: &Path) -> Option<String> {
    let manifest: serde_json::Value = manifests::read_one(Some(path).filter(|path| is_yaml(path))?).ok()?;
    manifest["metadata"]["name"].as_str().map(String::from)
}

/// Reads the component and the settings of the plugin that a file belongs to.
pub fn read_with_settings(path: &Path) -> Result<(Vec<u8>, Spec)> {
    let read = || read_files(&name_of(path).context("it has no name")?, &files_of(path)?, Spec::default());
    let (contents, spec, _) = read().with_context(|| format!("plugin {}", path.display()))?;
    Ok((contents.component, spec))
}

/// Finds a file, and the one of the same name beside it that has its component or its settings.
fn files_of(path: &Path) -> Result<Files> {
    let beside: &[&str] = if is_yaml(path) { &["wasm"] } else { &["yaml", "yml"] };
    let beside = beside.iter().map(|extension| path.with_extension(extension));
    let beside = beside.filter_map(|path| stamp(&path).ok().map(|stamp| (path, stamp)));
    Ok(beside.chain([(path.into(), stamp(path)?)]).collect())
}

/// Reads a component, but no more of it than it takes to see that it is too large.
pub fn read_wasm(path: &Path) -> Result<Vec<u8>> {
    let mut wasm = Vec::new();
    let read = fs::File::open(path).and_then(|file| file.take(limits::PLUGIN_BYTES as u64 + 1).read_to_end(&mut wasm));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(wasm)
}

/// Returns the name of the plugin in a file. Cargo writes `my_plugin.wasm` for the crate `my-plugin`.
pub fn name_of(path: &Path) -> Option<String> {
    Some(path.file_stem()?.to_string_lossy().replace('_', "-"))
}

#[derive(Default)]
struct Contents {
    wasm: Option<Vec<u8>>,
    yaml: Option<Vec<u8>>,
    /// The component that runs: the `.wasm` file, or a bundled one.
    component: Vec<u8>,
}

async fn load(sandbox: &Sandbox, name: &str, files: &Files) -> Result<(Registration, Contents)> {
    load_over(sandbox, name, files, Spec::default()).await
}

async fn load_over(sandbox: &Sandbox, name: &str, files: &Files, spec: Spec) -> Result<(Registration, Contents)> {
    let (contents, spec, origin) = read_files(name, files, spec)?;
    let since = files.values().map(|stamp| stamp.modified).min().unwrap_or_default();
    let plugin = crate::plugins::load(sandbox, name, &contents.component, &spec).await?;
    Ok((Registration { installs_crds: true, ..Registration::new(plugin, origin, since) }, contents))
}

/// Reads a plugin's files. `spec` counts if none of them has settings.
fn read_files(name: &str, files: &Files, mut spec: Spec) -> Result<(Contents, Spec, Origin)> {
    let mut contents = Contents::default();
    for path in files.keys() {
        let earlier = if is_yaml(path) {
            let yaml = manifests::read(fs::File::open(path)?)?;
            // Saving a file empties it first, and no settings at all would mean no scope.
            ensure!(!yaml.is_empty(), "{} is empty; write {{}} for no settings", path.display());
            spec = settings(&yaml).with_context(|| path.display().to_string())?;
            contents.yaml.replace(yaml)
        } else {
            contents.wasm.replace(read_wasm(path)?)
        };
        ensure!(earlier.is_none(), "{} is the second such file for this name", path.display());
    }
    ensure!(spec.candidate.is_none(), "candidate needs a Plugin resource, whose status has the results");
    let source =
        spec.source.as_ref().map(|source| source.bundled.as_ref().context("in a folder, source can only be bundled"));
    let (wasm, origin) = match (&contents.wasm, source.transpose()?) {
        (Some(wasm), None) => (&**wasm, Origin::Loaded),
        (Some(_), Some(_)) => anyhow::bail!("it has both a source and a file {name}.wasm"),
        (None, Some(other)) if other != name => (bundled::wasm(other)?, Origin::Loaded),
        (None, _) => (bundled::wasm(name).with_context(|| format!("there is no {name}.wasm"))?, Origin::Configured),
    };
    contents.component = wasm.into();
    Ok((contents, spec, origin))
}

fn scan(dir: &Path) -> Result<BTreeMap<String, Files>> {
    let mut found: BTreeMap<String, Files> = BTreeMap::new();
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        let is_plugin_file = is_yaml(&path) || path.extension().is_some_and(|extension| extension == "wasm");
        if let Some(name) = name_of(&path).filter(|name| is_plugin_file && !name.starts_with('.'))
            && let Ok(stamp) = stamp(&path)
        {
            found.entry(name).or_default().insert(path, stamp);
        }
    }
    Ok(found)
}

/// Reads a Plugin's spec, alone or in its manifest.
fn settings(yaml: &[u8]) -> Result<Spec> {
    #[derive(serde::Deserialize)]
    struct Manifest {
        spec: Spec,
    }
    match manifests::parse_one::<serde_json::Value>(yaml)?["kind"].as_str() {
        Some("Plugin") => Ok(manifests::parse_one::<Manifest>(yaml)?.spec),
        Some(other) => anyhow::bail!("its kind is {other:?}, and not Plugin"),
        None => manifests::parse_one(yaml),
    }
}

/// Whether a file has a plugin's settings, and not its component.
pub fn is_yaml(path: &Path) -> bool {
    path.extension().is_some_and(|found| ["yaml", "yml"].iter().any(|known| found.eq_ignore_ascii_case(known)))
}

fn stamp(path: &Path) -> Result<Stamp> {
    let metadata = fs::metadata(path)?;
    ensure!(metadata.is_file(), "it is not a file");
    let changed = (metadata.ctime(), metadata.ctime_nsec());
    Ok(Stamp { inode: metadata.ino(), size: metadata.len(), modified: metadata.modified()?.try_into()?, changed })
}
