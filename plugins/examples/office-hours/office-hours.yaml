# Goes beside office-hours.wasm in the plugin folder.
config:
  opens: "08:00"
  closes: "18:00" # at or before `opens`, it is on the next day
  days: [Mon, Tue, Wed, Thu, Fri] # the default is every day
  utcOffset: "+01:00" # fixed: it does not follow daylight saving time
