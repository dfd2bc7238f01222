//! The command line: one module a command.

mod audit;
mod bundle;
mod explain;
mod files;
mod input;
mod plan;
mod plugin;
mod release;
mod run;

use crate::plugins::bundled;
use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use std::io::Write;
use std::process::ExitCode;
use trimtab_sandbox::{Target, Tier, compile_stdin, precompile};

/// A Kubernetes controller whose decisions are made by sandboxed WebAssembly plugins.
#[derive(Parser)]
#[command(name = "trimtab", version, after_help = "Example:\n  trimtab bundle shop -f manifests/ | trimtab plan -f -")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    /// Print Trimtab's CustomResourceDefinitions, and a policy that keeps them from being deleted by mistake
    #[command(after_help = "Example:\n  trimtab crds | kubectl apply --server-side -f -")]
    Crds,
    Bundle(bundle::Args),
    Plan(plan::Args),
    Audit(audit::Args),
    Explain(explain::Args),
    Release(release::Args),
    /// A plugin's life cycle
    #[command(subcommand, after_help = "Example:\n  trimtab plugin load replicas.wasm --shadow")]
    Plugin(plugin::Command),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(trimtab completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
    /// The child process that compiles a plugin
    #[command(hide = true)]
    CompileStdin {
        #[arg(long)]
        quick: bool,
        #[arg(long)]
        check_bounds: bool,
    },
    /// Compiles the bundled plugins into a folder of the image
    #[command(hide = true)]
    Precompile {
        dir: std::path::PathBuf,
    },
}

/// Runs the `trimtab` command with this process's arguments.
pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    // These follow `kubectl diff`, where 1 means that there are differences.
    let failure = ExitCode::from(if matches!(command, Command::Plan(_) | Command::Audit(_)) { 2 } else { 1 });
    match run(command) {
        Ok(code) => code,
        Err(error)
            if error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) =>
        {
            failure
        }
        Err(error) => {
            let lines: Vec<_> =
                format!("{error:#}").lines().map(|line| trimtab_core::model::printable(line, 4096)).collect();
            eprintln!("error: {}", lines.join("\n"));
            failure
        }
    }
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Run(args) => block_on(run::run(args))?,
        Command::Crds => print(crate::crds::to_yaml()?)?,
        Command::Bundle(args) => bundle::run(args)?,
        Command::Plan(args) => return block_on(plan::run(args)),
        Command::Audit(args) => return block_on(audit::run(args)),
        Command::Explain(args) => block_on(explain::run(args))?,
        Command::Release(args) => block_on(release::run(args))?,
        Command::Plugin(command) => return block_on(plugin::run(command)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "trimtab", &mut script);
            print(String::from_utf8(script)?)?;
        }
        Command::CompileStdin { quick, check_bounds } => compile_stdin(Target {
            tier: if quick { Tier::Quick } else { Tier::Optimised },
            checks_bounds: check_bounds,
        })?,
        Command::Precompile { dir } => bundled::names().try_for_each(|name| precompile(bundled::wasm(name)?, &dir))?,
    }
    Ok(ExitCode::SUCCESS)
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    // reqwest needs a provider named. kube uses ring, and the other one takes a C++ toolchain and minutes to build.
    #[allow(deprecated)]
    rustls::crypto::ring::default_provider().install_default().ok();
    let runtime = trimtab_core::tasks::runtime("work", trimtab_core::tasks::thread_count())?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}

/// Prints to standard output. Unlike `print!`, it strips colours where they are not wanted, and a closed pipe is an
/// error and no panic.
fn print(text: impl std::fmt::Display) -> Result<()> {
    Ok(anstream::stdout().write_all(text.to_string().as_bytes())?)
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

fn print_json(value: &impl serde::Serialize) -> Result<()> {
    Ok(writeln!(std::io::stdout().lock(), "{}", serde_json::to_string_pretty(value)?)?)
}

/// Shows what a plugin logs or prints, which is how its author debugs it.
fn log_plugins_to_terminal() {
    let filter =
        tracing_subscriber::EnvFilter::try_from_default_env().unwrap_or_else(|_| "trimtab::plugin=debug".into());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).without_time().with_target(false).with_ansi(false);
    logs.with_writer(std::io::stderr).init();
}

/// Checks the value of `--namespace`.
fn namespace(text: &str) -> Result<String, &'static str> {
    if trimtab_core::model::names::is_dns_label(text) {
        Ok(text.into())
    } else {
        Err("a namespace is at most 63 lowercase letters, digits and dashes")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_has_examples(command: &clap::Command) {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        assert!(help.starts_with("Example") && help.contains("trimtab "), "{} has no example", command.get_name());
        command.get_subcommands().filter(|command| !command.is_hide_set()).for_each(assert_has_examples);
    }

    #[test]
    fn every_command_has_an_example_in_its_help() {
        assert_has_examples(&Cli::command());
    }
}
