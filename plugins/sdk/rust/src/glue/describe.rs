//! The `describe` export.

#[allow(missing_docs)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit/0.2.0",
        inline: "package trimtab:sdk; world describe { export trimtab:plugin/describe@0.2.0; }",
        world: "trimtab:sdk/describe",
        with: { "trimtab:plugin/types@0.2.0": crate::glue::wit, "trimtab:plugin/describe@0.2.0": generate },
        pub_export_macro: true,
        export_macro_name: "export_describe",
        default_bindings_module: "::trimtab_sdk::glue::describe::bindings",
    });
}

pub use bindings::export_describe as export;
pub use bindings::exports::trimtab::plugin::describe::Guest;

use crate::{Manifest, Value, context::parse};

/// The manifest, under the name, version and description of the plugin's crate.
pub fn manifest(package: [&str; 3], config: Option<String>, describe: fn(Manifest) -> Manifest) -> String {
    super::enter();
    let mut fields = describe(Manifest::new(config.as_deref().map_or(Value::Null, parse))).fields;
    for (key, value) in ["name", "version", "description"].into_iter().zip(package) {
        fields[key] = value.into();
    }
    fields.to_string()
}
