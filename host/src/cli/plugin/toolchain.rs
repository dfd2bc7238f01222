//! Turns the source in the current folder into a component, with each language's standard tools.

use super::language::{Language, SDK_FOLDER};
use crate::sandbox::INTERFACE_VERSIONS;
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

const TARGET: &str = "wasm32-unknown-unknown";
/// A script's roles are known only once it runs, so its component exports them all.
const SCRIPT_WORLD: &str = "operator-plugin";

pub fn compile(language: Language) -> Result<Vec<u8>> {
    // A plugin's copy of the SDK may be from an earlier release, and is written for the newest version that it has.
    let folders = INTERFACE_VERSIONS.map(|version| format!("{SDK_FOLDER}/wit/{version}"));
    let wit = folders.iter().find(|folder| Path::new(folder).is_dir()).unwrap_or(&folders[0]);
    match language {
        Language::Rust => rust(),
        Language::Python => {
            let mut command = tool("componentize-py", "run `pip install componentize-py==0.25.1`")?;
            command.args(["--quiet", "--wit-path", wit, "--world", SCRIPT_WORLD, "componentize", "trimtab._exports"]);
            componentize(command)
        }
        Language::Js => {
            tool("node", "install Node.js 22 or later, from https://nodejs.org")?;
            let mut command = tool("jco", "run `npm install --global @bytecodealliance/jco@1.42.0`")?;
            command.args(["componentize", &format!("{SDK_FOLDER}/exports.js")]);
            command.args(["--bundle", "--bundle-config", &format!("{SDK_FOLDER}/bundle.config.mjs")]);
            command.args(["--wit", wit, "--world-name", SCRIPT_WORLD, "--disable", "http", "fetch-event"]);
            componentize(command)
        }
    }
}

fn rust() -> Result<Vec<u8>> {
    let mut cargo = tool("cargo", "install Rust, from https://rustup.rs")?;
    // Where rustc cannot be asked, cargo has the last word.
    if let Ok(answer) = Command::new("rustc").args(["--print", "target-libdir", "--target", TARGET]).output() {
        ensure!(
            !answer.status.success() || Path::new(String::from_utf8_lossy(&answer.stdout).trim()).is_dir(),
            "Rust's {TARGET} target is not installed: run `rustup target add {TARGET}`"
        );
    }
    cargo.args(["rustc", "--lib", "--release", "--target", TARGET, "--message-format=json-render-diagnostics"]);
    // This linker comes with Rust, and makes a component where the default one makes a core module.
    let messages = run(cargo.args(["--", "-Clinker=wasm-component-ld"]))?;
    let messages = messages.lines().rev().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let file = messages
        .flat_map(|mut message| serde_json::from_value::<Vec<PathBuf>>(message["filenames"].take()).unwrap_or_default())
        .find(|file| file.extension().is_some_and(|extension| extension == "wasm"))
        .context("cargo made no .wasm file: Cargo.toml needs `crate-type = [\"cdylib\"]` under [lib]")?;
    fs::read(&file).with_context(|| file.display().to_string())
}

fn componentize(mut command: Command) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    let output = folder.path().join("plugin.wasm");
    run(command.arg("-o").arg(&output))?;
    Ok(fs::read(output)?)
}

/// A tool that the plugin's folder has for itself goes before one on `PATH`.
fn tool(name: &str, remedy: &str) -> Result<Command> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = [".venv/bin", "node_modules/.bin"].map(PathBuf::from).into_iter().chain(env::split_paths(&path));
    let found = folders.map(|folder| folder.join(name)).find(|file| file.is_file());
    found.map(Command::new).with_context(|| format!("{name} is not on PATH: {remedy}"))
}

/// Returns the tool's standard output. What it says on standard error goes straight to the author.
fn run(command: &mut Command) -> Result<String> {
    let name = Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string();
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot start {name}"))?;
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    ensure!(output.status.success(), "{name} could not build the plugin ({})", output.status);
    Ok(printed)
}
