//! `sundry name`

use clap::Args;
use sundry::Result;
use sundry::names::Take;

use crate::context::{Context, Exit};
use crate::output::note;

/// Take a name that was never handed out before
#[derive(Args)]
#[command(after_help = "\
Examples:
  sundry name
  sundry name hosts --count 3
  sundry name hosts --key \"$DEPLOY_ID\"")]
pub struct Name {
    /// The pool to take from. A new one starts on the built-in animals
    #[arg(default_value = "default")]
    pool: String,
    /// How many names
    #[arg(long, short = 'n', default_value_t = 1, value_name = "N")]
    count: usize,
    /// The same key gets the same names for ever
    #[arg(long)]
    key: Option<String>,
}

impl Name {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let Self { pool, count, key } = self;
        let taken =
            cx.open().await?.call(Take { pool: pool.clone(), count, key, create: true }).await?;
        if taken.created {
            note!("made the pool {pool} from the built-in animals, shuffled");
        }
        cx.out.either(&taken, &taken.names)
    }
}
