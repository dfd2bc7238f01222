module unruly-go

go 1.24

require trimtab.dev/trimtab v0.0.0

replace trimtab.dev/trimtab => ../../../plugins/sdk/go
