//! `trimtab plugin`: one module a command.

mod list;
mod load;
mod promote;
mod push;
mod rbac;
mod wait;

use anyhow::Result;
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    Push(push::Args),
    Load(load::Args),
    Promote(promote::Args),
    List(list::Args),
}

pub async fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Push(args) => push::run(args).await?,
        Command::Load(args) => load::run(args).await?,
        Command::Promote(args) => promote::run(args).await?,
        Command::List(args) => list::run(args).await?,
    }
    Ok(ExitCode::SUCCESS)
}
