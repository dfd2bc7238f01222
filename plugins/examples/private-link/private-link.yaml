# Goes beside private-link.wasm in the plugin folder.
config:
  origin: https://network.example # the outside service, and the only place that the plugin may call
