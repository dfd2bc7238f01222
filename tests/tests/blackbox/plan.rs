//! `trimtab plan`
